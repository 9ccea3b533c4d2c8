"""Bytes to text. chardet names the encoding of what is neither marked nor plain UTF-8."""

import codecs
import io
import re
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from itertools import chain, islice
from pathlib import Path
from typing import IO

from featurestore.errors import FeaturestoreError
from featurestore.progress import warn
from featurestore.readers import chunks
from featurestore.readers.archives import read_bytes
from featurestore.readers.chunks import Reiterable, file_blocks, start_of
from featurestore.readers.plain_text import in_whole_lines, plain, refuse_documents

UNICODE = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be", "utf-8")
MARKS = {"\ufeff".encode(codec): codec for codec in UNICODE}
OTHERS = (*(f"cp{n}" for n in (1250, 1251, 1253, 1254, 1255, 1256, 932, 949)), "gb18030", "big5")
# A few bytes say little, so what Excel calls CSV, CSV (Macintosh) and CSV (MS-DOS) weighs more.
PRIORS = {"cp1252": 1e4, "mac-roman": 6e3, "cp850": 5e3}
# No Western word has a capital right after a small letter, or a sign among its letters.
ODD = re.compile(r"[a-z][À-ÖØ-Þ‚„ˆ˜]|[à-ÿ][A-Z]|[a-zA-Z][^\0-\x7fÀ-ÿŒœ’–—…·´\xa0\xad]+[a-z]")
NOT_UTF8 = re.compile("[\udc80-\udcff]")
WEIGHED_BYTES = 2**18  # more than chardet looks at

Bytes = Callable[[], Iterator[bytes]]


class _UndecodableError(Exception):
    """Its argument is the line."""


def read_text(path: Path | str, encoding: str | None = None) -> str:
    """The text of a file, which may be compressed."""
    return decode(read_bytes(path), str(path), encoding)


def decode(data: bytes, name: str, encoding: str | None = None) -> str:
    r"""Text with `\n` line ends and no byte-order mark. `name` is the file's, for messages."""
    return "".join(_decoded(lambda: iter([data]), data[:WEIGHED_BYTES], name, encoding))


def decode_blocks(file: IO[bytes], name: str, encoding: str | None = None) -> Reiterable[str]:
    """That text in blocks of whole lines. The whole file settles how any of it is read."""
    data = partial(file_blocks, file, chunks.BLOCK_BYTES)
    return _decoded(data, start_of(file, WEIGHED_BYTES), name, encoding)


def _decoded(data: Bytes, start: bytes, name: str, encoding: str | None) -> Reiterable[str]:
    refuse_documents(start, name)
    codec = next((codec for mark, codec in MARKS.items() if start.startswith(mark)), encoding)
    try:
        blocks = _checked(data, _named(codec)) if codec else _detected(data, start, name)
    except _UndecodableError as error:
        raise FeaturestoreError(
            f"{name}, line {error.args[0]}: the bytes there are not {codec or 'text'}. "
            "Save the file as UTF-8, or name its encoding with --encoding."
        ) from None
    except (LookupError, ValueError):
        raise FeaturestoreError(f'There is no encoding "{codec}". Try utf-8 or cp1252.') from None
    return plain(blocks, name)


def _named(codec: str) -> str:
    """Python's name for an encoding of text. Without a mark, wide text is as Windows writes it."""
    name = codecs.lookup(io.TextIOWrapper(io.BytesIO(), codec).encoding).name
    return f"{name}-le" if name in ("utf-16", "utf-32") else name


def _checked(data: Bytes, codec: str, mended: str | None = None) -> Reiterable[str]:
    blocks = Reiterable(lambda: in_whole_lines(_pieces(data, codec, mended=mended)))
    deque(blocks, maxlen=0)
    return blocks


def _pieces(
    data: Bytes, codec: str, errors: str = "strict", mended: str | None = None
) -> Iterator[str]:
    """The text as it comes. Bytes that are not `codec` are read in the code page `mended`."""
    decoder = codecs.getincrementaldecoder(codec)("surrogateescape" if mended else errors)
    for count, block in enumerate(chain(data(), [b""])):
        try:
            text = decoder.decode(block, final=not block)
        except UnicodeDecodeError as error:
            lines = error.object[: error.start].decode(codec, "replace").count("\n")
            raise _UndecodableError(_lines_in(data, codec, count) + lines + 1) from None
        if mended:
            text = NOT_UTF8.sub(partial(_in_page, mended), text)
            if left := NOT_UTF8.search(text):
                lines = text.count("\n", 0, left.start())
                raise _UndecodableError(_lines_in(data, codec, count) + lines + 1)
        yield text


def _in_page(page: str, byte: re.Match[str]) -> str:
    return bytes([ord(byte[0]) - 0xDC00]).decode(page, "surrogateescape")


def _lines_in(data: Bytes, codec: str, blocks: int) -> int:
    return sum(text.count("\n") for text in islice(_pieces(data, codec, "replace"), blocks))


def _detected(data: Bytes, start: bytes, name: str) -> Reiterable[str]:
    if b"\0" in start[:4096] and (wide := _guess(start)) in UNICODE:
        return _checked(data, wide)
    with suppress(_UndecodableError):
        return _checked(data, "utf-8")
    # chardet weighs only the start of what it is given, so it gets the lines that are in doubt.
    weighed = bytearray()
    line, first = 1, b""
    odd_bytes = odd_lines = accented_lines = 0
    for text in in_whole_lines(_pieces(data, "utf-8", "surrogateescape")):
        accented = [line for line in re.split("[\0\n\r\x1f]", text) if not line.isascii()]
        odd = [line.encode(errors="surrogateescape") for line in accented if NOT_UTF8.search(line)]
        if not first:
            found = NOT_UTF8.search(text)
            line += text.count("\n", 0, found.start() if found else None)
            first = odd[0] if odd else b""
        if odd and len(weighed) < WEIGHED_BYTES:
            weighed += b" ".join(odd) + b" "
        odd_bytes += len(NOT_UTF8.findall(text))
        odd_lines += len(odd)
        accented_lines += len(accented)
    page = _guess(bytes(weighed[:WEIGHED_BYTES]), doubt=odd_bytes**-2)
    # Rows that a spreadsheet added to a UTF-8 file spoil neither part.
    is_mixed = page in PRIORS and 4 * odd_lines <= 3 * accented_lines
    blocks = _checked(data, "utf-8", mended=page) if is_mixed else _checked(data, page)
    shown = f'line {line} has "{first.decode(page, "replace")[:80]}"'
    warn(f"{name} is not UTF-8. Read as {page}, {shown}. If that is wrong, pass --encoding.")
    return blocks


def _guess(data: bytes, doubt: float = 0) -> str:
    import chardet

    odd = {page: len(ODD.findall(data[: 2**16].decode(page, "replace"))) for page in PRIORS}
    pages = [*UNICODE, *(page for page in odd if odd[page] == min(odd.values())), *OTHERS]
    guesses = chardet.detect_all(data, True, include_encodings=pages, compat_names=False)
    scores = {guess["encoding"] or "utf-8": guess["confidence"] + 0.005 for guess in guesses}
    return max(scores, key=lambda codec: scores[codec] * PRIORS.get(codec, 1) ** doubt)
