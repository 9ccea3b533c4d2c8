"""However a file is cut into blocks, it gives the same cells, numbers, warnings and errors."""

import io
import random
from contextlib import closing, redirect_stderr

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from featurestore import FeaturestoreError
from featurestore.readers import chunks
from featurestore.readers.tables import parse_table
from featurestore.readers.values import number_pieces

WORDS = ("the", "mill", "niña", "soñó", "None", "total", "007")
ODD_WORDS = ('"Stop', 'cart"', '"Yes"', '"a, b"', '"two\nlines"', '"a ""b"""', " gap ", "", "a\0")
ODD_NUMBERS = ("", "NA", "inf", "#DIV/0!", "1,5", "1.5", "1.234", "1,234", "1 234", "x", "1e999")
ODD_LINES = ("", "# a note", "Source: us", "\ufeff{header}", "{header}", "1{d}2", "{d}{d}{d}{d}")


def messy_file(rng):
    d = rng.choice(",,;;\t\t ")
    names = rng.choice(
        [["n", "word", "rt", "x"]] * 5 + [["word", "rt"] * 2, ["n", "word", "rt", ""]]
    )
    odd = rng.choice([0, 0.01, 0.03, 0.2])
    words, numbers = rng.sample(ODD_WORDS, 2), rng.sample(ODD_NUMBERS, 2)

    def cell(name, row):
        if name == "word":
            return rng.choice(words if rng.random() < odd * 2 else WORDS)
        if rng.random() < odd:
            return rng.choice(numbers)
        return str(row) if name else ""

    n_rows = rng.choice([0, 3, 30, 30, 30, 230])
    lines = [d.join(cell(name, row) for name in names) for row in range(1, n_rows + 1)]
    for _ in range(rng.choice([0, 0, 1, 3])):
        line = rng.choice(ODD_LINES).format(header=d.join(names), d=d)
        lines.insert(rng.choice([len(lines), rng.randint(0, len(lines))]), line)
    total = n_rows * (n_rows + 1) // 2
    above = rng.choice([[]] * 4 + [[f"sep={d}"], ["A title", ""]])
    units = rng.choice([[]] * 4 + [[d.join(["#", "text", "ms", "ms"])]])
    foot = rng.choice([[]] * 4 + [["", ""], [d.join(["", "Total", str(total), ""])]])
    end = rng.choice(["\n", "\n", "\r\n", "\r", "\r\r\n"])
    text = end.join([*above, d.join(names), *units, *lines, *foot]) + rng.choice(["", end, "\x1a"])
    data = text.encode(rng.choice(["utf-8"] * 9 + ["utf-8-sig", "utf-16", "cp1252"]), "replace")
    if rng.random() < 0.05:
        at = rng.randint(0, len(data))
        data = data[:at] + rng.choice([b"\xf1", b"\x81", b"\0x"]) + data[at:]
    options = [{"header": False}, {"multiline": True}, {"encoding": "utf-8"}, {"decimal": ","}]
    return data, rng.choice([{}] * 6 + options)


def all_that_is_read(data, options, folder):
    found = []
    with redirect_stderr(io.StringIO()) as said, closing(chunks.Shelf(folder)) as shelf:
        try:
            table = parse_table(io.BytesIO(data), "a.csv", shelf, **options)
        except FeaturestoreError as error:
            return str(error), said.getvalue()
        whole = table.take(range(len(table)))
        for column in table.columns:
            try:
                pieces = number_pieces(table, column, ())
                found.append([value for load in pieces for value in load().to_pylist()])
            except FeaturestoreError as error:
                found.append(str(error))
    return whole.cells.to_pydict(), whole.lines.tolist(), whole.levels, found, said.getvalue()


@pytest.mark.parametrize("seeds", [range(start, start + 50) for start in range(0, 200, 50)])
def test_a_messy_file_reads_the_same_in_blocks_of_any_size(seeds, tmp_path, monkeypatch):
    for seed in seeds:
        rng = random.Random(seed)
        data, options = messy_file(rng)
        at_once = all_that_is_read(data, options, tmp_path)
        with monkeypatch.context() as patch:
            patch.setattr(chunks, "BLOCK_BYTES", max(5, len(data) // rng.choice([3, 8, 20])))
            patch.setattr(chunks, "SHELF_BYTES", rng.choice([0, 10**6]))
            assert all_that_is_read(data, options, tmp_path) == at_once, seed
    assert not list(tmp_path.iterdir())


def test_the_last_block_settles_the_decimal_mark_of_the_first(tmp_path, monkeypatch):
    monkeypatch.setattr(chunks, "BLOCK_BYTES", 16)
    data = b"word;rt\n" + b"a;1.234\n" * 10 + b"b;2,5\n"
    assert all_that_is_read(data, {}, tmp_path)[3][1] == [1234] * 10 + [2.5]


def test_a_factor_in_parquet_has_the_levels_of_every_row_group(tmp_path, monkeypatch):
    file, schema = io.BytesIO(), pa.schema({"level": pa.dictionary(pa.int32(), pa.string())})
    with pq.ParquetWriter(file, schema) as writer:
        for levels in ("baab", "cacc"):
            writer.write_table(pa.table({"level": pa.array(list(levels)).dictionary_encode()}))
    monkeypatch.setattr(chunks, "BLOCK_BYTES", 1)
    monkeypatch.setattr(chunks, "BATCH_ROWS", 3)
    cells, lines, levels, *_ = all_that_is_read(file.getvalue(), {}, tmp_path)
    assert (cells, lines) == ({"level": list("baabcacc")}, list(range(1, 9)))
    assert levels == {"level": ("b", "a", "c")}
