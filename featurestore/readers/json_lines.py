"""JSON Lines, and a JSON array of objects, which is what jsPsych saves."""

import json
import re
from collections.abc import Iterator
from typing import Any

import numpy as np
import pyarrow as pa

from featurestore.errors import FeaturestoreError
from featurestore.readers.table import Table, check_cells, check_width

START = re.compile(r'\s*(```\w*\s*)?((//|#).*\s*)*+(\[\s*)?\{\s*["\'}]')
# What may stand between two objects: commas, an array's brackets, comments and code fences.
GAP = re.compile(r"(?:[\s,\[\]\x1e]+|(?:```|//|#).*)*+")


def looks_like_json(text: str) -> bool:
    return bool(START.match(text[:4096]))


def read_json_lines(text: str, name: str) -> Table:
    """A row for each object, and a column for each key. Nested keys are joined by dots."""
    columns: dict[str, list[str | None]] = {}
    lines: list[int] = []
    for line, record in _objects(text, name):
        for key, value in _flattened(record):
            if key not in columns:
                check_width(len(columns) + 1, name)
                check_cells(len(lines), len(columns) + 1, len(text), name)
                columns[key] = []
            cells = columns[key]
            if len(cells) > len(lines):
                raise FeaturestoreError(f'{name}, line {line} gives "{key}" twice. Keep one.')
            cells += [None] * (len(lines) - len(cells))
            cells.append(value)
        lines.append(line)
        check_cells(len(lines), len(columns), len(text), name)
    try:
        table = pa.table(
            {
                key: pa.array(cells + [None] * (len(lines) - len(cells)), pa.string())
                for key, cells in columns.items()
            }
        )
    except UnicodeEncodeError as error:
        raise FeaturestoreError(
            f"{name} holds half of a character, in {error.object[:40]!a}. Correct or delete it."
        ) from None
    return Table.of(name, table, np.array(lines, dtype=np.int64))


class _Pairs(list[tuple[str, Any]]):
    """An object's members, with any repeated key still there to be seen."""


def _objects(text: str, name: str) -> Iterator[tuple[int, _Pairs]]:
    # Numbers stay as written, so that a long id loses no digit.
    decoder = json.JSONDecoder(
        object_pairs_hook=_Pairs, parse_float=str, parse_int=str, parse_constant=str, strict=False
    )
    line, counted, position = 1, 0, 0
    while (gap := GAP.match(text, position)) and gap.end() < len(text):
        line += text.count("\n", counted, gap.end())
        counted = gap.end()
        try:
            record, position = decoder.raw_decode(text, counted)
        except json.JSONDecodeError as error:
            raise FeaturestoreError(
                f"{name}, line {error.lineno}, character {error.colno}: this is not valid JSON "
                f"({error.msg}). Write one object a line, with names and text in double quotes."
            ) from None
        except RecursionError:
            record = None
        if not isinstance(record, _Pairs):
            raise FeaturestoreError(
                f'{name}, line {line}: each row must be a plain object, such as {{"word": "the"}}.'
            )
        yield line, record


def _flattened(record: _Pairs, prefix: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    for key, value in record:
        if isinstance(value, _Pairs) and depth < 8:
            yield from _flattened(value, f"{prefix}{key}.", depth + 1)
        elif value is None or isinstance(value, str):
            yield prefix + key.strip(), value
        else:
            yield prefix + key.strip(), json.dumps(value, ensure_ascii=False)
