"""Bytes to text, in the encodings that editors and spreadsheets save.

A byte-order mark decides. Then come UTF-16 without one and UTF-8, which can be told for certain.
What is left is a guess among the Western code pages, so it comes with a warning and an example.
"""

import codecs
import re
from itertools import islice
from pathlib import Path

from featurestore.errors import FeaturestoreError
from featurestore.progress import warn
from featurestore.readers.archives import read_bytes

MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
DOCUMENTS = {
    b"%PDF-": "a PDF file",
    b"{\\rtf": "an RTF document",
    b"PK\x03\x04": "an Office document",
    b"\xd0\xcf\x11\xe0": "an Office document",
    b"$FL2": "an SPSS file",
    b"MATLAB 5.0": "a MATLAB file",
}
# What Excel calls CSV, CSV (Macintosh) and CSV (MS-DOS). The first wins a tie.
CODE_PAGES = ("cp1252", "mac-roman", "cp850")
SAMPLE_BYTES = 4096
SAMPLE_RUNS = 2000
HIGH_RUN = re.compile(rb"[\x80-\xff]+")
STRAY_ZERO = re.compile(r'\0(?:[^\0\s,;|"]|\0{255})')
ESCAPED_BYTE = re.compile("[\udc80-\udcff]")
UTF8_CHARACTER = re.compile(rb"[\xc2-\xdf][\x80-\xbf]|[\xe0-\xef][\x80-\xbf]{2}")
SMALL_LETTERS = "áàâäãåæçéèêëíìîïñóòôöõøœúùûüß"
SIGNS = "‘’“”„«»–—…¿¡€£°ºª©®§·•±µ½×´\xa0\xad"


def read_text(path: Path | str, encoding: str | None = None) -> str:
    """The text of a file, which may be compressed."""
    return decode(read_bytes(path), str(path), encoding)


def decode(data: bytes, name: str, encoding: str | None = None) -> str:
    r"""Text with `\n` line ends and no byte-order mark. `name` is the file's, for messages."""
    text = _decode(data, name, encoding).lstrip("\ufeff").rstrip("\x1a\0")
    if "\0" in text:
        text = _without_padding(text, name)
    if "\r" in text:
        # CR CR LF is what a Windows program writes when it converts line ends twice.
        text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    # Joining files leaves their marks at the starts of lines.
    return text.replace("\n\ufeff", "\n")


def _without_padding(text: str, name: str) -> str:
    """Fixed-width exports pad a cell with zero bytes. Anywhere else they mean damage."""
    stray = STRAY_ZERO.search(text)
    line = text.count("\n", 0, stray.start() if stray else text.index("\0")) + 1
    if stray:
        raise FeaturestoreError(
            f"{name}, line {line}: there is a zero byte, so the file is damaged or isn't text. "
            "Save it again as UTF-8 text."
        )
    warn(f"{name}, line {line}: zero bytes after a word are taken as padding and left out.")
    return text.replace("\0", "")


def _decode(data: bytes, name: str, encoding: str | None) -> str:
    marked = next((codec for mark, codec in MARKS.items() if data.startswith(mark)), None)
    for start, kind in DOCUMENTS.items():
        if data.startswith(start):
            raise FeaturestoreError(f"{name} is {kind}. Save it as plain text or CSV, in UTF-8.")
    if known := marked or encoding or _wide_encoding(data):
        return _decode_as(data, name, known)
    try:
        return data.decode()
    except UnicodeDecodeError as error:
        return _decode_legacy(data, name, error.start)


def _decode_as(data: bytes, name: str, encoding: str) -> str:
    try:
        return data.decode(encoding)
    except UnicodeDecodeError as error:
        line = data[: error.start].decode(encoding, "replace").count("\n") + 1
        raise FeaturestoreError(
            f"{name}, line {line}: the bytes there are not {encoding}. "
            "Save the file as UTF-8, or name its encoding with --encoding."
        ) from None
    except (LookupError, ValueError):
        raise FeaturestoreError(
            f'There is no encoding "{encoding}". Usual ones are utf-8, cp1252 and mac-roman.'
        ) from None


def _wide_encoding(data: bytes) -> str | None:
    """UTF-16 and UTF-32 show by the zero bytes of their spaces, digits and Latin letters."""
    sample = data[:SAMPLE_BYTES]
    if b"\0" not in sample.rstrip(b"\0"):
        return None
    zeros = [sample[start::4].count(0) / max(1, len(sample[start::4])) for start in range(4)]
    if min(zeros[2:]) > 0.9 > zeros[0]:
        return "utf-32-le"
    if min(zeros[:2]) > 0.9 > zeros[3]:
        return "utf-32-be"
    even, odd = (zeros[0] + zeros[2]) / 2, (zeros[1] + zeros[3]) / 2
    if max(even, odd) > 0.1 + 4 * min(even, odd):
        return "utf-16-le" if odd > even else "utf-16-be"
    return None


def _decode_legacy(data: bytes, name: str, first_bad: int) -> str:
    if STRAY_ZERO.search(data.rstrip(b"\0").decode("latin-1")):
        return data.decode("latin-1")  # Binary data, which the caller refuses by its zero byte.
    line = data.count(b"\n", 0, first_bad) + 1
    runs = list(islice(HIGH_RUN.finditer(data, first_bad), SAMPLE_RUNS))
    every_run = [run[0] for run in islice(HIGH_RUN.finditer(data), SAMPLE_RUNS)]
    valid = sum(not UTF8_CHARACTER.sub(b"", run) for run in every_run)
    is_mixed = valid * 4 >= len(every_run)
    if is_mixed:
        runs = [run for run in runs if UTF8_CHARACTER.sub(b"", run[0])] or runs
    elif sum(_is_other_script(data, run) for run in runs) * 3 > len(runs):
        raise FeaturestoreError(
            f"{name}, line {line}: the file is not in UTF-8 or a Western encoding. Save it as "
            "UTF-8, or name its encoding, as in --encoding cp1251 (or gbk, shift-jis, cp1253…)."
        )
    page = max(CODE_PAGES, key=lambda page: sum(_plausibility(data, run, page) for run in runs))
    characters = _characters(page)
    if is_mixed:
        escaped = data.decode(errors="surrogateescape")
        text = ESCAPED_BYTE.sub(lambda byte: characters[ord(byte[0]) - 0xDC00], escaped)
    else:
        text = data.decode("latin-1").translate(dict(enumerate(characters)))
    at = len(data[:first_bad].decode()) if is_mixed else first_bad
    before = re.split(r"[\s,;]", text[max(0, at - 20) : at])[-1]
    after = re.split(r"[\s,;]", text[at + 1 : at + 20])[0]
    warn(
        f"{name} is {'only partly' if is_mixed else 'not'} UTF-8. Read as {page}, line {line} has "
        f'"{before}{text[at]}{after}". If that is wrong, pass --encoding.'
    )
    return text


def _is_other_script(data: bytes, run: re.Match[bytes]) -> bool:
    """Western words seldom have three accented letters in a row, and never only those."""
    neighbours = (data[run.start() - 1 : run.start()], data[run.end() : run.end() + 1])
    return len(set(run[0])) > (4 if any(map(bytes.isalpha, neighbours)) else 2)


def _characters(page: str) -> str:
    """A code page's 256 characters. Its unassigned bytes keep their number, as on Windows."""
    return "".join(bytes([byte]).decode(page, "ignore") or chr(byte) for byte in range(256))


def _plausibility(data: bytes, run: re.Match[bytes], page: str) -> float:
    """How much a run of non-ASCII bytes looks like Western writing in this code page."""
    start, end = run.start(), min(run.end(), run.start() + 8)
    window = (data[start - 1 : start] or b" ") + data[start : end + 1].ljust(end - start + 1)
    text = window.decode(page, "replace")
    score = 0.0
    for before, character, after in zip(text, text[1:], text[2:], strict=False):
        inside_word = before.isalpha() and after.isalpha()
        if character in SMALL_LETTERS:
            score += 0 if after.isupper() else 1
        elif character.lower() in SMALL_LETTERS:
            score += -1 if before.islower() else 1
        elif character in "–—" and (before in "–—" or after in "–—"):
            score += 0
        elif character in SIGNS:
            score += 1 if not inside_word or character in "’—…·´\xa0\xad" else 0
        else:
            score -= 1
    return score
