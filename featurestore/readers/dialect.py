"""How a file separates and quotes its cells."""

import re
from collections import Counter
from dataclasses import dataclass
from functools import cached_property

from featurestore import limits
from featurestore.errors import FeaturestoreError

# In order of trust: a tab is hardly ever part of a cell, and a comma often is.
DELIMITERS = ("\t", ";", ",", "|")
NAMES = {"tab": "\t", "\\t": "\t", "comma": ",", "semicolon": ";", "space": " ", "pipe": "|"}
QUOTED = r'"[^"]*(?:""[^"]*)*"'


@dataclass(frozen=True)
class Dialect:
    delimiter: str
    quoting: bool = True

    @cached_property
    def _cell(self) -> re.Pattern[str]:
        mark = re.escape(self.delimiter)
        gap = "" if self.delimiter == " " else " *"
        return re.compile(rf"{gap}({QUOTED}){gap}(?={mark}|\Z)|[^{mark}]*")

    @cached_property
    def strict_line(self) -> str:
        """The pattern of a line on which every CSV parser agrees."""
        mark = re.escape(self.delimiter)
        cell = rf'(?:{QUOTED}|[^"{mark}]*)'
        return rf"^{cell}(?:{mark}{cell})*$"

    def split(self, line: str) -> list[str]:
        """The cells of a record. A quote counts only if it closes at the end of its cell."""
        if self.delimiter == " ":
            return [self._unquote(cell) for cell in self._cell.finditer(line) if cell[0]]
        if not self.quoting or '"' not in line:
            return line.split(self.delimiter)
        cells, position = [], 0
        while position <= len(line) and (cell := self._cell.match(line, position)):
            cells.append(self._unquote(cell))
            position = cell.end() + 1
        return cells

    @staticmethod
    def _unquote(cell: re.Match[str]) -> str:
        return cell[0] if cell[1] is None else cell[1][1:-1].replace('""', '"')

    def record_end(self, lines: list[str], start: int) -> int:
        """The last line of the record at `start`, if its quotes are read as in standard CSV."""
        if not self.quoting or lines[start].count('"') % 2 == 0:
            return start
        for end in range(start + 1, len(lines)):
            if lines[end].count('"') % 2:
                record = "\n".join(lines[start : end + 1])
                cells = self._cell.finditer(record)
                closes = not any("\n" in cell[0] and not cell[1] for cell in cells)
                return end if closes and len(record) <= limits.LINE_BYTES else start
        return start


def named_delimiter(name: str) -> str:
    """The character that a user means by `tab`, `;` and the like."""
    delimiter = NAMES.get(name.lower(), name)
    if len(delimiter) != 1 or not delimiter.isascii() or delimiter in '"\n\r\0':
        raise FeaturestoreError(
            f'"{name}" is not a delimiter. Give one character, or tab, comma, semicolon or space.'
        )
    return delimiter


def sample_records(lines: list[str], dialect: Dialect) -> list[list[str]]:
    """The cells that start on each line. A line within a cell of several lines has none."""
    records: list[list[str]] = []
    while len(records) < len(lines):
        start = len(records)
        end = dialect.record_end(lines, start)
        records.append(dialect.split("\n".join(lines[start : end + 1])))
        records += [[]] * (end - start)
    return records


def guess_delimiter(lines: list[str]) -> str | None:
    """The delimiter that gives most rows the same number of cells; None for a single column."""
    lines = [line for line in lines if not line.startswith(("# ", "```"))] or lines
    best, best_score = None, 0.0
    for delimiter in (*DELIMITERS, " "):
        if not any(delimiter in line for line in lines) or (delimiter == " " and best):
            continue
        rows = [row for row in sample_records(lines, Dialect(delimiter)) if "".join(row).strip()]
        widths = [len(row) for row in rows if len(row) > 1]
        if not widths:
            continue
        usual, agreeing = Counter(widths).most_common(1)[0]
        if delimiter == " ":
            # Spaces are also what a column of sentences holds, so every row must agree.
            fits = all(len(row) == usual for row in rows[1:]) and len(rows[0]) > 1
        else:
            later = rows[len(rows) // 2 :]
            fits = len(rows[0]) > 1 or (
                len(widths) > 1 and 2 * sum(len(row) > 1 for row in later) > len(later)
            )
        # A share, because a wrong delimiter also cuts cells of several lines into more rows.
        score = (agreeing + len(widths)) / len(rows)
        if fits and score > best_score:
            best, best_score = delimiter, score
    return best
