import io
import shutil
import struct
import subprocess
import zipfile

import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
import xlwt

from featurestore.errors import FeaturestoreError
from featurestore.ingest.sources import read_sources
from featurestore.readers.r_data import read_r_data
from featurestore.readers.tables import parse_table, read_table
from featurestore.readers.values import numbers


def workbook(**sheets):
    buffer = io.BytesIO()
    with xlsxwriter.Workbook(buffer) as book:
        for name, rows in sheets.items():
            sheet = book.add_worksheet(name)
            for number, row in enumerate(rows):
                sheet.write_row(number, 1, row)
    return buffer.getvalue()


def parquet(**columns):
    pq.write_table(pa.table(columns), buffer := io.BytesIO())
    return buffer.getvalue()


def test_a_workbook_keeps_words_row_numbers_and_every_digit():
    rows = [[], ["Study 1"], ["word", "volts"], ["NA", 1.25e-10], [], ["007", 1 / 3], ["null", 2]]
    table = parse_table(workbook(notes=[["Read me"]], data=rows), "a.csv")
    assert table.cells["word"].to_pylist() == ["NA", "007", "null"]
    assert numbers(table, "volts").to_pylist() == [1.25e-10, pytest.approx(1 / 3, rel=1e-15), 2]
    assert table.place(1) == "a.csv, row 6"


def test_other_sheets_are_reported_and_can_be_chosen(capsys):
    data = workbook(one=[["word", "n"], ["a", 1]], two=[["word", "n"], ["b", 2]])
    assert parse_table(data, "a.xlsx").cells["word"].to_pylist() == ["a"]
    assert "not two" in capsys.readouterr().err
    assert parse_table(data, "a.xlsx", sheet="Two").cells["word"].to_pylist() == ["b"]


def test_an_xls_file_gives_the_cells_that_an_xlsx_file_gives():
    rows = [["word", "n", "ok"], ["007", 1 / 3, True], [], ["NA", 412, False], ["niña,", 1e-10]]
    sheet = (book := xlwt.Workbook()).add_sheet("a")
    for number, row in enumerate(rows):
        for column, value in enumerate(row):
            sheet.write(number, column, value)
    book.save(buffer := io.BytesIO())
    old, new = parse_table(buffer.getvalue(), "a"), parse_table(workbook(a=rows), "a")
    assert old.cells.drop("n") == new.cells.drop("n")
    assert old.cells["n"].to_pylist()[:2] == ["0.3333333333333333", "412"]
    assert (numbers(old, "n")[2].as_py(), old.place(1)) == (1e-10, "a, row 4")


def test_an_opendocument_sheet_is_a_workbook_too():
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    rows = "".join(f"<table:table-row>{cell.format(w)}</table:table-row>" for w in ("word", "NA"))
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr("content.xml", f'<table:table table:name="a">{rows}</table:table>')
    assert parse_table(buffer.getvalue(), "a.ods").cells.to_pydict() == {"word": ["NA"]}


def test_parquet_values_become_text_without_loss():
    data = parquet(word=["NA", None], id=[2**60 + 1, 2], rt=[0.1 + 0.2, float("nan")])
    assert parse_table(data, "a").cells.to_pydict() == {
        "word": ["NA", None],
        "id": [str(2**60 + 1), "2"],
        "rt": [repr(0.1 + 0.2), None],
    }


@pytest.mark.parametrize(
    "text",
    [
        '{"word": "null", "time": {"ms": 1.50}}\n\n{"ok": true, "word": null}\n',
        '[{"word": "null",\n"time": {"ms": 1.50}},\n{"ok": true}]',
    ],
)
def test_json_objects_may_have_different_keys(text):
    table = parse_table(text.encode(), "a")
    expected = {"word": ["null", None], "time.ms": ["1.50", None], "ok": [None, "true"]}
    assert (table.cells.to_pydict(), table.lines.tolist()) == (expected, [1, 3])


@pytest.mark.parametrize("second", ['{"a": }', '{"a": 1, "a": 2}', "7", '{"a":' * 50_000])
def test_bad_json_is_named_by_its_line(second):
    with pytest.raises(FeaturestoreError, match="line 2"):
        parse_table(f'{{"a": 1}}\n{second}'.encode(), "a")


@pytest.mark.parametrize(
    "data",
    [workbook(a=[["word"], ["a"]]), parquet(a=[1]), b"RDX3\nX\n\0\0\0\3" + bytes(range(60))],
    ids=["xlsx", "parquet", "rda"],
)
def test_a_binary_file_cut_short_gives_a_plain_error(data):
    with pytest.raises(FeaturestoreError, match="damaged"):
        parse_table(data[:-20], "a")


def test_each_table_of_a_zip_is_named_within_it(tmp_path):
    with zipfile.ZipFile(tmp_path / "all.zip", "w") as archive:
        archive.writestr("p1.csv", "word,rt\na,1\n")
        archive.writestr("p2.xlsx", workbook(a=[["word", "rt"], ["b", 2]]))
    sources = read_sources([tmp_path / "all.zip"], tmp_path / "s.duckdb", None, None)
    tables = [parse_table(content, source.name) for source, content in sources]
    assert [table.cells["word"][0].as_py() for table in tables] == ["a", "b"]
    assert tables[1].name.endswith("all.zip/p2.xlsx")


def test_repeated_r_strings_keep_their_own_encoding_and_missing_values():
    def numbers(*values):
        return struct.pack(f">{len(values)}i", *values)

    def strings(*texts):
        return numbers(16, len(texts)) + b"".join(texts)

    def text(data, flags=0x8009):
        return numbers(flags, len(data)) + data

    words = [text("é".encode()), text("é".encode(), 0x4009), numbers(9, -1), text(b"")] * 2
    data = b"X\n" + numbers(2, 0x40000, 0x20300, 0x313, 1) + strings(*words)
    for name, value in ((b"names", b"word"), (b"class", b"data.frame")):
        data += numbers(0x402, 1) + text(name) + strings(text(value))
    table = read_r_data(data + numbers(254), "a", frame=None, encoding=None)
    assert table.cells["word"].to_pylist() == ["é", "Ã©", None, ""] * 2


def test_r_data_frames_keep_factors_matrices_and_missing_values(tmp_path, unavailable):
    if not shutil.which("Rscript"):
        unavailable("needs R to write the files")
    script = """
        d <- data.frame(word = c("NA", NA, "ni\\u00f1a"), f = factor(c("b", NA, "a")), n = 1:3,
                        ok = c(TRUE, NA, FALSE), rt = c(1.5, NA, 3), gap = c(1L, NA, 3L))
        d$z <- scale(d$n); other <- d[1, ]
        saveRDS(d, "a.rds"); save(d, other, file = "b.rda", compress = "xz")
    """
    subprocess.run(["Rscript", "-e", script], cwd=tmp_path, check=True)
    expected = {
        "word": ["NA", None, "niña"],
        "f": ["b", None, "a"],
        "n": ["1", "2", "3"],
        "ok": ["true", None, "false"],
        "rt": ["1.5", None, "3"],
        "gap": ["1", None, "3"],
        "z": ["-1", "0", "1"],
    }
    assert read_table(tmp_path / "a.rds").cells.to_pydict() == expected
    assert read_table(tmp_path / "a.rds").levels == {"f": ("a", "b")}
    assert read_table(tmp_path / "b.rda", sheet="d").cells.to_pydict() == expected
    with pytest.raises(FeaturestoreError, match="d, other"):
        read_table(tmp_path / "b.rda")


def test_a_data_frame_is_read_as_the_file_that_it_would_save():
    frame = pl.DataFrame({"word": ["007", None, "NA"], "rt": [301.5, float("nan"), 2.0]})
    streamed = parse_table(frame, "the frame")
    assert streamed.cells.to_pydict() == {"word": ["007", "NA"], "rt": ["301.5", "2"]}
    assert streamed.place(1) == "the frame, row 3"
