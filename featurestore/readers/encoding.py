"""Bytes to text. chardet names the encoding of what is neither marked nor plain UTF-8."""

import codecs
import io
import re
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO, Any

from featurestore.errors import FeaturestoreError
from featurestore.progress import warn
from featurestore.readers import chunks
from featurestore.readers.archives import read_bytes
from featurestore.readers.chunks import Reiterable, file_blocks, start_of
from featurestore.readers.plain_text import in_whole_lines, plain, refuse_documents
from featurestore.text.languages import code_pages

WIDE = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
MARKS = {"\ufeff".encode(codec): codec for codec in (*WIDE, "utf-8")}
# The second byte of a character may be a letter or a sign, and in GB 18030 a digit.
WORD = re.compile(rb"(?:(?:[\x81-\xfe][0-9]){2}|[@-\xff])+")
CLOSE = 0.98  # a guess with this share of the best one's confidence is a rival
CHANCE = 0.015  # a few letters can put any page this far ahead of the language's usual one

Bytes = Callable[[], Iterator[bytes]]
Encoding = str | Sequence[str] | None
"""Its name, or the code pages that it may be in."""


def read_text(path: Path | str, encoding: Encoding = None) -> str:
    """The text of a file, which may be compressed."""
    return decode(read_bytes(path), str(path), encoding)


def decode(data: bytes, name: str, encoding: Encoding = None) -> str:
    r"""Text with `\n` line ends and no byte-order mark. `name` is the file's, for messages."""
    return "".join(decode_blocks(io.BytesIO(data), name, encoding))


def decode_blocks(file: IO[bytes], name: str, encoding: Encoding = None) -> Reiterable[str]:
    """That text in blocks of whole lines. The whole file settles how any of it is read."""
    data, start = partial(file_blocks, file, chunks.BLOCK_BYTES), start_of(file, 4096)
    refuse_documents(start, name)
    encoding = next((codec for mark, codec in MARKS.items() if start.startswith(mark)), encoding)
    if encoding and isinstance(encoding, str):
        return plain(_checked(data, encoding, name), name)
    if b"\0" in start and (wide := _guesses(start, [*WIDE, "utf-8"])[0]) in WIDE:
        return plain(_checked(data, wide, name), name)
    try:
        blocks = _checked(data, "utf-8", name)
    except FeaturestoreError:
        blocks = _checked(data, _code_page(data, name, encoding or code_pages(None)), name)
    return plain(blocks, name)


def _checked(data: Bytes, encoding: str, name: str) -> Reiterable[str]:
    """`utf-8,cp1252` reads the bytes that are no UTF-8 in that code page."""
    try:
        codec, *pages = map(_known_as, encoding.split(",", 1))
    except (LookupError, ValueError):
        raise FeaturestoreError(
            f'There is no encoding "{encoding}". Try utf-8 or cp1252.'
        ) from None
    for page in pages:
        codecs.register_error(page, partial(_read_in, page))

    def pieces(errors: str) -> Iterator[str]:
        decoder = codecs.getincrementaldecoder(codec)(errors)
        for count, block in enumerate(chain(data(), [b""])):
            try:
                yield decoder.decode(block, final=not block)
            except UnicodeDecodeError as error:
                before = error.object[: error.start].decode(codec, "replace")
                texts = chain(islice(pieces("replace"), count), [before])
                line = sum(text.count("\n") for text in texts) + 1
                raise FeaturestoreError(
                    f"{name}, line {line}: the bytes there are not {encoding}. "
                    "Save the file as UTF-8, or name its encoding with --encoding."
                ) from None

    blocks = Reiterable(lambda: in_whole_lines(pieces(pages[0] if pages else "strict")))
    deque(blocks, maxlen=0)
    return blocks


def _known_as(codec: str) -> str:
    """Python's name for an encoding of text. Without a mark, wide text is as Windows writes it."""
    name = codecs.lookup(io.TextIOWrapper(io.BytesIO(), codec.strip()).encoding).name
    return f"{name}-le" if name in ("utf-16", "utf-32") else name


def _read_in(page: str, error: Any) -> tuple[str, int]:
    with suppress(UnicodeDecodeError):
        return error.object[error.start : error.end].decode(page), error.end
    raise error


def _code_page(data: Bytes, name: str, pages: Sequence[str]) -> str:
    """chardet's choice, from the words alone, as numbers drown the few that tell."""
    ascii_words = dict.fromkeys(filter(bytes.isalpha, WORD.findall(next(data())[: 2**16])))
    telling = (word for *_, word in _accented(data) if not _as_utf8(word))
    evidence = b" ".join([*islice(ascii_words, 100), *islice(telling, 5_000)])
    best, *close = _guesses(evidence, pages)
    example = ""
    for number, line, word in _accented(data):
        read = word.decode(best, "replace")
        example = example or f'line {number} has "{_around(word, line, best)}"'
        rival = next((page for page in close if word.decode(page, "replace") != read), None)
        advice = f"Add --encoding {best} or --encoding {rival}, whichever reads rightly."
        # A word in a code page may be valid UTF-8 by chance, but then it is in another script.
        if (other := _as_utf8(word)) and len(other) < len(read) and _fits(other, best):
            rival, advice = "utf-8", f"The file mixes them. To keep both: --encoding utf-8,{best}"
        if rival:
            ways = (f'  {page}: "{_around(word, line, page)}"\n' for page in (best, rival))
            raise FeaturestoreError(
                f"{name}, line {number} can be read in two encodings.\n{''.join(ways)}{advice}"
            )
    warn(f"{name} is not UTF-8. Read as {best}, {example}. If that is wrong, pass --encoding.")
    return best


def _as_utf8(word: bytes) -> str | None:
    text = word.decode(errors="replace")
    return None if "\ufffd" in text else text


def _fits(text: str, page: str) -> bool:
    return text.encode(page, "replace").decode(page) == text


def _accented(data: Bytes) -> Iterator[tuple[int, bytes, bytes]]:
    """Each word that is not ASCII, after the number of its line, and that line."""
    blocks = in_whole_lines(block.decode("latin-1") for block in data())
    lines = chain.from_iterable(block.encode("latin-1").splitlines() for block in blocks)
    for number, line in enumerate(lines, 1):
        if not line.isascii():
            yield from ((number, line, w) for w in WORD.findall(line) if not w.isascii())


def _around(word: bytes, line: bytes, page: str) -> str:
    before, _, after = line.partition(word)
    return (before.decode(page, "replace")[-30:] + (word + after).decode(page, "replace"))[:80]


def _guesses(evidence: bytes, pages: Sequence[str]) -> list[str]:
    """The likeliest encoding, and those that are close to it."""
    import chardet

    found = chardet.detect_all(
        evidence, True, include_encodings=pages, no_match_encoding=pages[-1], compat_names=False
    )
    best = found[0]["confidence"]
    return [
        guess["encoding"] or pages[-1]
        for guess in found
        if guess["confidence"] >= (CLOSE * best - CHANCE * (guess["encoding"] == pages[0]))
    ]
