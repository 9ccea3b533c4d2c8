"""Excel and OpenDocument workbooks."""

from typing import Any

import fastexcel
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from featurestore.errors import FeaturestoreError, choose, first_line
from featurestore.progress import warn
from featurestore.readers.layout import SAMPLE_ROWS, find_header, given_names
from featurestore.readers.sheet_extent import sheet_extents
from featurestore.readers.table import Header, Table, check_cells, check_width


def read_sheet(data: bytes, name: str, *, sheet: str | None, header: Header) -> Table:
    """The named sheet, or else the first visible one that has a table."""
    try:
        for extent in sheet_extents(data):
            check_cells(*extent, len(data), name)
        book = fastexcel.read_excel(data)
        title = choose(f"sheet in {name} called", sheet, book.sheet_names) if sheet else None
        title = title or _first_sheet(book, name)
        columns = [
            _with_every_digit(text, numbers)
            for text, numbers in zip(
                _load(book, title, "string").to_arrow().columns,
                _load(book, title, "float").to_arrow().columns,
                strict=True,
            )
        ]
    except (FeaturestoreError, KeyboardInterrupt, MemoryError):
        raise
    except BaseException as error:  # Each library fails in its own way, Rust's with a panic.
        raise FeaturestoreError(
            f"{name} is damaged, has a password or is not a workbook "
            f"({first_line(error)}). Save it again, or as CSV."
        ) from None
    check_width(len(columns), name)
    if header is True:
        sample = zip(*(column[:SAMPLE_ROWS].to_pylist() for column in columns), strict=True)
        index, names = find_header(list(sample), name, "row")
    else:
        index, names = -1, given_names(header, len(columns), name)
    cells = pa.table([column[index + 1 :] for column in columns], names=names)
    return Table(name, cells, np.arange(cells.num_rows, dtype=np.int64) + index + 2, unit="row")


def _load(book: fastexcel.ExcelReader, title: str, kind: Any) -> Any:
    return book.load_sheet(title, header_row=None, skip_rows=0, dtypes=kind)


def _first_sheet(book: fastexcel.ExcelReader, name: str) -> str:
    titles = book.sheet_names
    if len(titles) > 1:
        sheets = [_load(book, title, "string") for title in titles]
        sheets.sort(key=lambda sheet: sheet.width < 2 or sheet.height < 2)  # Cover notes go last.
        titles = [sheet.name for sheet in sheets if sheet.width and sheet.visible == "visible"]
    if not titles:
        raise FeaturestoreError(f"{name} is empty. Save or export it again.")
    if titles[1:]:
        warn(
            f'{name}: only the sheet "{titles[0]}" is read, not {", ".join(titles[1:])}. '
            "Choose another with --sheet."
        )
    return titles[0]


def _with_every_digit(text: pa.Array, numbers: pa.Array) -> pa.Array:
    """fastexcel rounds to nine decimals when it writes a number as text, which ruins volts."""
    is_decimal = pc.match_substring_regex(text, r"^-?[0-9]+(\.[0-9]+)?$")
    shown = pc.if_else(is_decimal, text, None).cast(pa.float64())
    rounded = pc.not_equal(shown, numbers).fill_null(False)
    return pc.if_else(rounded, numbers.cast(pa.string()), text.cast(pa.string()))
