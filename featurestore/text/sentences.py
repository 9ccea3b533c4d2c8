"""Sentence boundaries, which always fall between words."""

import re
from collections.abc import Collection, Sequence

from featurestore.text.abbreviations import abbreviations
from featurestore.text.words import WHITE_SPACE, split_words

_CLOSERS = "\"'’”»«›)]}*_"
_OPENERS = "\"'‘“„‚«»‹([{*_¿¡—–―-"
_DASHES = "—–―-"
_ELLIPSES = ("…", "...", "\x85")
_STRONG_MARKS = tuple("!?‽。！？؟।॥։።")
_FINAL_CHARACTERS = frozenset(_CLOSERS + _DASHES + "".join(_STRONG_MARKS) + ".…\x85")

_INITIALS = re.compile(r"(?:[^\W\d_]{1,2}\.){2,}|[^\W\d_]\.")
_LIST_NUMBER = re.compile(r"(?:\d{1,2}|[IVX]+)\.")
_SPACE_IN_A_LINE = re.sub("[\n\r\u2029]", "", WHITE_SPACE)
_PARAGRAPH_BREAK = re.compile(f"\u2029|(?:\r\n|\r(?!\n)|\n)[{_SPACE_IN_A_LINE}]*[\r\n]")


def split_paragraphs(text: str) -> list[str]:
    """The stretches of a text between empty lines."""
    return _PARAGRAPH_BREAK.split(text)


def split_sentences(text: str, language: str = "en") -> list[list[str]]:
    """The sentences of a text, each as its words. An empty line always ends a sentence."""
    sentences = []
    for paragraph in split_paragraphs(text):
        words = split_words(paragraph)
        starts = sentence_starts(words, language)
        sentences += [words[a:b] for a, b in zip(starts, [*starts[1:], len(words)], strict=False)]
    return sentences


def sentence_numbers(
    words: Sequence[str], language: str = "en", breaks: Collection[int] = ()
) -> list[int]:
    """Each word's sentence, from 1. The words at the indices in `breaks` always start one."""
    starts = {*sentence_starts(words, language), *breaks}
    numbers, number = [], 0
    for index in range(len(words)):
        number += index in starts
        numbers.append(number)
    return numbers


def sentence_starts(words: Sequence[str], language: str = "en") -> list[int]:
    """The index of each sentence's first word."""
    starts = [0] if words else []
    for index in range(len(words) - 1):
        if words[index][-1:] not in _FINAL_CHARACTERS:
            continue
        # French sets its closing marks apart: « Bonjour ! » is one sentence.
        following = index + 1
        while following < len(words) and _is_loose_closer(words[following], language):
            following += 1
        if following == len(words) or following <= starts[-1]:
            continue
        ahead = "".join(words[following : following + 3])
        if _ends_sentence(words[index], words[following], ahead, index == starts[-1], language):
            starts.append(following)
    return starts


def _is_loose_closer(word: str, language: str) -> bool:
    return not word.strip("”)].!?" if language.startswith("de") else "»”)].!?") and bool(word)


def _ends_sentence(word: str, following: str, ahead: str, is_first: bool, language: str) -> bool:
    # `"Stop!" she said` and `—¿Vienes? —preguntó` go on, as the small letter shows.
    initial = ahead.lstrip(_OPENERS + ".…")[:1]
    if not initial or initial.islower() or initial in ",;:":
        return False
    bare = word.rstrip(_CLOSERS + _DASHES)
    if bare.endswith(_STRONG_MARKS) or bare.endswith(_ELLIPSES):
        return True
    if not bare.endswith("."):
        return False
    if bare != word:
        return True

    known = abbreviations(language)
    core = bare.lstrip(_OPENERS)
    stem = core[:-1].lower()
    if stem in known.titles:
        return False
    if stem in known.before_numbers and initial.isdigit():
        return False
    if is_first and _LIST_NUMBER.fullmatch(core):
        return False
    is_ordinal = known.ordinals_take_a_stop and stem.isdigit() and len(stem) <= 2
    is_initial = core != "I." and _INITIALS.fullmatch(core) and not _is_short_word(core)
    if stem in known.others or is_initial or is_ordinal:
        # `in the U.S. The` ends a sentence; `the U.S. Army` and `J. K. Rowling` do not.
        return following.lstrip(_OPENERS).rstrip(",").lower() in known.openers
    return True


def _is_short_word(core: str) -> bool:
    """Whether this is a small letter and a stop, as in Spanish `a.` or `y.`, and so no initial."""
    return len(core) == 2 and core.islower()
