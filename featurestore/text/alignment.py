"""Edit-distance alignment of a file's rows with a text's words."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise

from rapidfuzz.distance import Indel, Levenshtein

from featurestore.text.differences import difference, match_key
from featurestore.text.words import fold_accents, split_words

MAX_PIECES = 6  # rows that may make one word, or words one row
MAX_GAP_CELLS = 2_500  # rows × words between two agreeing stretches; beyond it they are unrelated
MIN_SIMILARITY = 0.75  # `noches` is `noche` misspelt, but `car` is not `cat`


@dataclass(frozen=True)
class Link:
    """`n_rows` rows from index `row` are the `n_words` words from index `word`."""

    row: int
    word: int
    n_rows: int = 1
    n_words: int = 1


def align(
    rows: Sequence[str], words: Sequence[str], expected: Sequence[int] | None = None
) -> list[Link]:
    """Link rows to words, in order. A row or word that is in no link has no partner.

    A row may hold several words. `expected` gives the index that each row's own number points
    to, which decides between equal words, as in `had had`.
    """
    pieces: list[str] = []
    owners, hints = [], []
    for index, row in enumerate(rows):
        for offset, piece in enumerate(split_words(row) or [""]):
            hints.append(expected[index] + offset if expected else len(pieces))
            pieces.append(piece)
            owners.append(index)
    anchors = _follow_hints(_anchors(pieces, words), pieces, words, hints)
    links = _attach_punctuation(_fill_gaps(anchors, pieces, words), pieces, words)
    return links if len(pieces) == len(rows) else _whole_rows(links, owners)


def _anchors(pieces: Sequence[str], words: Sequence[str]) -> list[Link]:
    """The longest common subsequence, without case or punctuation."""
    ids: dict[str, int] = {}
    left, right = (
        [ids.setdefault(match_key(word) or word, len(ids)) for word in side]
        for side in (pieces, words)
    )
    return [
        Link(block.a + offset, block.b + offset)
        for block in Indel.opcodes(left, right).as_matching_blocks()
        for offset in range(block.size)
    ]


def _follow_hints(
    anchors: list[Link], pieces: Sequence[str], words: Sequence[str], hints: Sequence[int]
) -> list[Link]:
    """Where a row fits several words, move it to the one that keeps step with its neighbours."""
    links = list(anchors)

    def move(index: int, drift: int) -> bool:
        row = links[index].row
        target = hints[row] + drift
        low = links[index - 1].word if index else -1
        high = links[index + 1].word if index + 1 < len(links) else len(words)
        if low < target < high and match_key(words[target]) == match_key(pieces[row]):
            links[index] = Link(row, target)
            return True
        return False

    def drift_at(index: int) -> int:
        return links[index].word - hints[links[index].row] if 0 <= index < len(links) else 0

    # Backwards first frees the room that the forward pass needs, and the forward pass decides.
    for index in reversed(range(len(links))):
        if not move(index, 0) and index + 1 < len(links):
            move(index, drift_at(index + 1))
    for index in range(len(links)):
        move(index, drift_at(index - 1))
    return links


def _fill_gaps(anchors: list[Link], pieces: Sequence[str], words: Sequence[str]) -> list[Link]:
    links: list[Link] = []
    for before, after in pairwise([Link(-1, -1), *anchors, Link(len(pieces), len(words))]):
        rows, places = range(before.row + 1, after.row), range(before.word + 1, after.word)
        if 0 < len(rows) * len(places) <= MAX_GAP_CELLS:
            links += _best_links(rows, places, pieces, words)
        links.append(after)
    return links[:-1]


def _best_links(
    rows: range, places: range, pieces: Sequence[str], words: Sequence[str]
) -> tuple[Link, ...]:
    """The links that cover most of a gap, by dynamic programming from its end."""
    # A misspelling, or an empty cell, is trusted only where nothing is missing on either side.
    in_step = len(rows) == len(places)
    nothing: tuple[int, tuple[Link, ...]] = (0, ())
    best: dict[tuple[int, int], tuple[int, tuple[Link, ...]]] = {}
    for row in reversed(rows):
        for place in reversed(places):
            options = []
            opposite = in_step and row - rows.start == place - places.start
            ahead = pieces[row : rows.stop][:MAX_PIECES], words[place : places.stop][:MAX_PIECES]
            for n_rows, n_words in _fits(*ahead, opposite):
                score, rest = best.get((row + n_rows, place + n_words), nothing)
                link = Link(row, place, n_rows, n_words)
                options.append((score + n_rows + n_words, (link, *rest)))
            options += [best.get((row + 1, place), nothing), best.get((row, place + 1), nothing)]
            best[row, place] = max(options, key=lambda option: option[0])
    return best[rows.start, places.start][1]


def _fits(pieces: Sequence[str], words: Sequence[str], opposite: bool) -> Iterator[tuple[int, int]]:
    """How many of the next rows can be how many of the next words."""
    piece, word = pieces[0], words[0]
    is_same = (piece or opposite) and difference(piece, word)
    if is_same or (opposite and _similarity(piece, word) >= MIN_SIMILARITY):
        yield 1, 1
    for count in range(2, len(pieces) + 1):
        if all(pieces[:count]) and match_key("".join(pieces[:count])) == match_key(word) != "":
            yield count, 1
            break
    for count in range(2, len(words) + 1):
        if match_key("".join(words[:count])) == match_key(piece) != "" and match_key(word):
            yield 1, count
            break


def _similarity(piece: str, word: str) -> float:
    if any(character.isdigit() for character in piece + word):
        return 0.0
    return Levenshtein.normalized_similarity(*(fold_accents(match_key(w)) for w in (piece, word)))


def _attach_punctuation(
    links: list[Link], pieces: Sequence[str], words: Sequence[str]
) -> list[Link]:
    """Join a row that holds only a mark to the word that carries it: `mill` `,` is `mill,`."""
    joined: list[Link] = []
    for index, link in enumerate(links):
        low = joined[-1].row + joined[-1].n_rows if joined else 0
        high = links[index + 1].row if index + 1 < len(links) else len(pieces)
        start, stop = link.row, link.row + link.n_rows
        word = "".join(words[link.word : link.word + link.n_words]).casefold()
        while start > low and _is_mark_of(word, pieces[start - 1], pieces[start - 1 : stop]):
            start -= 1
        while stop < high and _is_mark_of(word, pieces[stop], pieces[start : stop + 1]):
            stop += 1
        joined.append(replace(link, row=start, n_rows=stop - start))
    return joined


def _is_mark_of(word: str, mark: str, with_mark: Sequence[str]) -> bool:
    return bool(mark) and not match_key(mark) and "".join(with_mark).casefold() in word


def _whole_rows(links: list[Link], owners: Sequence[int]) -> list[Link]:
    """Links of whole rows. A region counts only if all its words are found, side by side."""
    spans: list[list[Link]] = []
    for link in links:
        last = spans[-1][-1] if spans else None
        if last and owners[last.row + last.n_rows - 1] == owners[link.row]:
            spans[-1].append(link)
        else:
            spans.append([link])
    whole = []
    for span in spans:
        start, stop = span[0].row, span[-1].row + span[-1].n_rows
        first, last_row = owners[start], owners[stop - 1]
        n_words = span[-1].word + span[-1].n_words - span[0].word
        if (
            sum(link.n_rows for link in span) == stop - start
            and sum(link.n_words for link in span) == n_words
            and (start == 0 or owners[start - 1] != first)
            and (stop == len(owners) or owners[stop] != last_row)
        ):
            whole.append(Link(first, span[0].word, last_row - first + 1, n_words))
    return whole
