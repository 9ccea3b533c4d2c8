"""Text cells to numbers and truth values. What can't be read for certain is an error."""

import re
import unicodedata
from collections.abc import Collection

import pyarrow as pa
import pyarrow.compute as pc

from featurestore.errors import FeaturestoreError
from featurestore.progress import warn
from featurestore.readers.table import Table

MISSING = frozenset(
    {"na", "n/a", "n.a.", "<na>", "nan", "-nan", "null", "none", "nil", "undefined", "\\n"}
    | {"#n/a", "#n/d", "#nv", ".", "-", "--", "–", "—", "?", ""}
)
USUAL_MISSING = (".", "NA", "NaN", "nan", "NULL", "None", "#N/A")
SPREADSHEET_ERROR = re.compile(r"#[¡¿]?[\w/]+[!?]|err:\d{3}")
TRUE = frozenset({"1", "true", "t", "yes", "y", "verdadero", "sí", "si", "wahr", "vrai", "waar"})
FALSE = frozenset({"0", "false", "f", "no", "n", "falso", "falsch", "faux", "onwaar"})
# These patterns serve both Python's and Arrow's regular expressions.
FORMS = {
    mark: rf"^[-+]?(([0-9]+|[1-9][0-9]{{0,2}}([{group} '’][0-9]{{3}})+)([{mark}][0-9]*)?"
    rf"|[{mark}][0-9]+)([eE][-+]?[0-9]+)?$"
    for mark, group in ((".", ","), (",", "."))
}
LIKE_THOUSANDS = r"^[-+]?[1-9][0-9]{0,2}\.[0-9]{3}$"
EXACT_INTEGERS = 2**53


class NotANumberError(FeaturestoreError):
    """A cell holds text, as opposed to a number that is only unclear."""


def numbers(table: Table, column: str, missing: Collection[str] = ()) -> pa.Array:
    """A column as doubles; null where it is empty, or holds a usual or a `missing` mark.

    Infinities and spreadsheet errors become null too, with a warning.
    """
    cells = table.column(column)
    values = _plain_numbers(table, cells, missing)
    if values is None:
        values = _written_numbers(table, column, missing)
    finite = pc.is_finite(values)
    if pc.all(finite).as_py() is False:
        _warn_of(table, column, pc.is_inf(values))
        values = pc.if_else(finite, values, None)
    return values


def numbers_or_none(table: Table, column: str, missing: Collection[str] = ()) -> pa.Array | None:
    """`numbers`, or None for a column of text."""
    try:
        return numbers(table, column, missing)
    except NotANumberError:
        return None


def integers(table: Table, column: str, missing: Collection[str] = ()) -> pa.Array:
    """A column of whole numbers, which may be written `12.0`."""
    cells = table.column(column)
    if not missing and pc.all(pc.ascii_is_decimal(cells)).as_py():
        try:
            return cells.cast(pa.int64())
        except pa.ArrowInvalid:
            pass  # Too many digits, which is reported below with its line.
    values = numbers(table, column, missing)
    bad = pc.or_(pc.not_equal(pc.floor(values), values), pc.greater(pc.abs(values), EXACT_INTEGERS))
    if (row := pc.index(bad, True).as_py()) >= 0:
        raise FeaturestoreError(f"{_cell(table, column, row)} is not a whole number. Correct it.")
    return values.cast(pa.int64())


def booleans(table: Table, column: str, missing: Collection[str] = ()) -> pa.Array:
    """A column of 1 and 0, TRUE and FALSE, or yes and no."""
    encoded = table.column(column).dictionary_encode()
    meanings: list[bool | None] = []
    for code, cell in enumerate(encoded.dictionary.to_pylist()):
        text = re.sub(r"(?<=\d)[.,]0+(e[-+]?0+)?$", "", _normal(cell))
        if cell in missing or text in MISSING:
            meanings.append(None)
        elif text in TRUE or text in FALSE:
            meanings.append(text in TRUE)
        else:
            place = _cell(table, column, pc.index(encoded.indices, code).as_py())
            raise FeaturestoreError(f"{place} is neither true nor false. Write 1 or 0.")
    return pa.array(meanings, pa.bool_()).take(encoded.indices)


def _plain_numbers(table: Table, cells: pa.Array, missing: Collection[str]) -> pa.Array | None:
    """The fast way, for numbers as programs write them."""
    if table.decimal == "," or (_may_group_with_points(table) and _any(cells, LIKE_THOUSANDS)):
        return None
    absent = pc.is_in(cells, pa.array([*USUAL_MISSING, *missing], pa.string()))
    if absent.true_count:
        cells = pc.if_else(absent, None, cells)
    try:
        # A failed cast is slow in proportion to its failures, so a column of words stops early.
        cells[:64].cast(pa.float64())
        return cells.cast(pa.float64())
    except pa.ArrowInvalid:
        return None


def _may_group_with_points(table: Table) -> bool:
    """Spreadsheets save with semicolons in just those countries that write 1.234,5."""
    return table.delimiter == ";" and table.decimal is None


def _written_numbers(table: Table, column: str, missing: Collection[str]) -> pa.Array:
    """Numbers as people and spreadsheets write them. Each distinct cell is looked at once."""
    encoded = table.column(column).dictionary_encode()
    forms = {mark: re.compile(form) for mark, form in FORMS.items()}
    texts: list[str | None] = []
    proofs: dict[str, int] = {}  # for each decimal mark, a cell that can only be read with it
    errors, unclear = [], None

    def place(code: int) -> str:
        return _cell(table, column, pc.index(encoded.indices, code).as_py())

    for code, scalar in enumerate(encoded.dictionary):
        text = _normal(cell := scalar.as_py())
        absent = cell in missing or text in MISSING
        if not absent and re.fullmatch(rf"{SPREADSHEET_ERROR.pattern}|[-+]?(inf(inity)?|∞)", text):
            errors.append(code)
            absent = True
        texts.append(None if absent else text)
        if absent:
            continue
        marks = [mark for mark, form in forms.items() if form.match(text)]
        if not marks:
            raise NotANumberError(f"{place(code)} is not a number. Correct it, or leave it empty.")
        if len(marks) == 1:
            proofs.setdefault(marks[0], code)
        elif unclear is None and ("," in text or "." in text):
            unclear = code
    mark = table.decimal or next(iter(proofs), None)
    if wrong := [code for proven, code in proofs.items() if proven != mark]:
        raise FeaturestoreError(
            f'{place(wrong[0])} is not written with "{mark}" as its decimal mark, as '
            f"{'--decimal says' if table.decimal else 'an earlier cell is'}. Use one mark."
        )
    if mark is None and unclear is not None:
        mark = _table_mark(table, has_commas=any("," in text for text in texts if text))
        if mark is None:
            raise FeaturestoreError(
                f"{place(unclear)} may have decimals or thousands. "
                "Say which mark is the decimal one, with --decimal point or --decimal comma."
            )
    if errors:
        _warn_of(table, column, pc.is_in(encoded.indices, pa.array(errors, pa.int32())))
    grouping = "[. '’]" if mark == "," else "[, '’]"
    digits = pc.replace_substring_regex(pa.array(texts, pa.string()), grouping, "")
    return pc.replace_substring(digits, ",", ".").cast(pa.float64()).take(encoded.indices)


def _table_mark(table: Table, has_commas: bool) -> str | None:
    """The decimal mark that the table's other columns show, if they agree."""
    if not has_commas and not _may_group_with_points(table):
        return "."
    proven = set()
    for cells in table.cells.columns:
        point, comma = (pc.match_substring_regex(cells, FORMS[mark]) for mark in ".,")
        if 2 * (pc.sum(pc.or_(point, comma)).as_py() or 0) > len(cells) - cells.null_count:
            proven |= {"."} if pc.any(pc.and_not(point, comma)).as_py() else set()
            proven |= {","} if pc.any(pc.and_not(comma, point)).as_py() else set()
    return proven.pop() if len(proven) == 1 else None


def _any(cells: pa.Array, pattern: str) -> bool:
    return bool(pc.any(pc.match_substring_regex(cells, pattern)).as_py())


def _normal(cell: str) -> str:
    """Lower case, with full-width digits, no-break spaces and minus signs made plain."""
    if not cell.isascii() and not any(unicodedata.category(sign) == "No" for sign in cell):
        cell = unicodedata.normalize("NFKC", cell).replace("−", "-")
    return cell.strip().lower()


def _cell(table: Table, column: str, row: int) -> str:
    return f'{table.place(row)}: "{table.cells[column][row].as_py()[:60]}" in column "{column}"'


def _warn_of(table: Table, column: str, unusable: pa.Array) -> None:
    if count := unusable.true_count:
        more = f", like {count - 1:,} more there" if count > 1 else ""
        warn(f"{_cell(table, column, pc.index(unusable, True).as_py())} counts as missing{more}.")
