"""Words as a reader sees them: runs of characters between white space."""

import re
import unicodedata

# Unicode's white space without U+0085. In real files that character is an ellipsis that was decoded
# as Latin-1, and `str.split` would cut words at it and shift every later word number.
WHITE_SPACE = (
    " \t\n\v\f\r\u00a0\u1680\u2000\u2001\u2002\u2003\u2004\u2005\u2006\u2007\u2008\u2009\u200a"
    "\u2028\u2029\u202f\u205f\u3000"
)
WORD = re.compile(f"[^{WHITE_SPACE}]+")

# Latin, Greek and Cyrillic accents. Other scripts' marks, such as Devanagari vowels, are letters.
_ACCENTS = re.compile("[\u0300-\u036f]")


def split_words(text: str) -> list[str]:
    """The words of a text, with their punctuation attached."""
    return WORD.findall(text)


def strip_punctuation(word: str) -> str:
    """A word from its first letter or digit to its last: `"don't,` gives `don't`.

    A word with no letter or digit gives the empty string.
    """
    if word.isalnum():
        return word
    start, end = 0, len(word)
    while start < end and not word[start].isalnum():
        start += 1
    while end > start and not _is_part_of_a_letter(word[end - 1]):
        end -= 1
    return word[start:end]


def _is_part_of_a_letter(character: str) -> bool:
    return unicodedata.category(character)[0] in "LMN"


def fold_accents(text: str) -> str:
    """Text without accents: `canción` gives `cancion`, and `ñ` gives `n`, as in DuckDB."""
    if text.isascii():
        return text
    return unicodedata.normalize("NFC", _ACCENTS.sub("", unicodedata.normalize("NFD", text)))
