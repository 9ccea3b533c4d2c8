"""Input past a limit, and each find of the fuzzer, given to a real process with little memory."""

import gzip
import io
import struct
import subprocess
import sys
import zipfile

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter
import xlwt

from featurestore import limits

pytestmark = pytest.mark.slow

resource = pytest.importorskip("resource")

MEMORY_BYTES = 2 * 2**30
CPU_SECONDS = 30
HEADER = b"subject,item,word_number,word,rt\n"


def capped(folder, *arguments):
    """The error of a command that must be refused."""

    def cap():
        resource.setrlimit(resource.RLIMIT_DATA, (MEMORY_BYTES, MEMORY_BYTES))
        resource.setrlimit(resource.RLIMIT_CPU, (CPU_SECONDS, CPU_SECONDS))

    command = [sys.executable, "-m", "featurestore", *arguments]
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True, preexec_fn=cap)
    assert (done.returncode, "Traceback" in done.stderr) == (1, False), done.stderr[-2000:]
    assert len(done.stderr) < 2000
    return done.stderr.partition("Error: ")[2]


def parquet(table, **options):
    pq.write_table(table, buffer := io.BytesIO(), **options)
    return buffer.getvalue()


def one_long_text_in_every_cell():
    words = pa.DictionaryArray.from_arrays([0] * 100_000, ["a" * 1_000_000])
    return parquet(pa.table({"word": words}), store_schema=False)


def xlsx_with_a_far_cell():
    with xlsxwriter.Workbook(buffer := io.BytesIO()) as book:
        sheet = book.add_worksheet()
        sheet.write("A1", "word")
        sheet.write("XFD1048576", "x")
    return buffer.getvalue()


def ods_with_a_repeated_cell():
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest:manifest/>")
        book.writestr(
            "content.xml",
            '<table:table table:name="a"><table:table-row table:number-rows-repeated="999999">'
            '<table:table-cell table:number-columns-repeated="9999" office:value-type="float" '
            'office:value="1"/></table:table-row></table:table>',
        )
    return buffer.getvalue()


def xls_whose_sectors_loop():
    (book := xlwt.Workbook()).add_sheet("a").write(0, 0, "word")
    book.save(buffer := io.BytesIO())
    data = bytearray(buffer.getvalue())
    [table_sector] = struct.unpack_from("<I", data, 76)
    struct.pack_into("<I", data, 512 * (table_sector + 1), 0)  # sector 0 follows itself
    return bytes(data)


def numbers(*values):
    return struct.pack(f">{len(values)}i", *values)


def r_text(value):
    return numbers(9, len(value)) + value


R_START, R_END = b"X\n" + numbers(2, 0x40000, 0x20300), numbers(254)


def rds_with_a_matrix_of_a_billion_columns():
    def attribute(name, value):
        return numbers(0x402, 1) + r_text(name) + value

    matrix = numbers(0x20D, 1, 7) + attribute(b"dim", numbers(13, 2, 1, 10**9)) + R_END
    return b"".join(
        [
            R_START + numbers(0x313, 1) + matrix,
            attribute(b"names", numbers(16, 1) + r_text(b"m")),
            attribute(b"class", numbers(16, 1) + r_text(b"data.frame")) + R_END,
        ]
    )


def rds_with_a_sequence_of_a_billion():
    kind = b"".join(numbers(2, 1) + r_text(name) for name in (b"compact_intseq", b"base"))
    state = numbers(14, 3) + struct.pack(">3d", 10**9, 1, 1)
    return R_START + numbers(238) + kind + numbers(2, 13, 1, 13) + R_END + state + R_END


FILES = {
    "cell.csv": (
        lambda: HEADER + b"s,1,1,a," + b"9" * (limits.CELL_CHARACTERS + 1),
        "a cell has more than 10,000,000",
    ),
    "line.csv": (lambda: HEADER + b"a" * (limits.LINE_BYTES + 1), "longer than 64 MiB"),
    "word.csv": (lambda: HEADER + b"s,1,1," + b"a" * 1001 + b",300\n", "is 1,000"),
    "columns.csv": (lambda: (b"c," * 1_000_000 + b"c\n") * 2, "the limit is 10,000"),
    "sparse.jsonl": (
        lambda: b'{"a": 1}\n' * 200_000 + b"".join(b'{"c%d": 1}\n' % n for n in range(9000)),
        "too small to fill them",
    ),
    "bomb.csv.gz": (lambda: gzip.compress(b"1,2\n" * 2**22) * 1000, "500 times its size"),
    "bomb.parquet": (one_long_text_in_every_cell, "500 times its size"),
    "far.xlsx": (xlsx_with_a_far_cell, "row 1,048,576 and column 16,384"),
    "repeated.ods": (ods_with_a_repeated_cell, "row 999,999 and column 9,999"),
    "loop.xls": (xls_whose_sectors_loop, "damaged"),
    "matrix.rds": (rds_with_a_matrix_of_a_billion_columns, "1,000,000,000 columns"),
    "sequence.rds": (rds_with_a_sequence_of_a_billion, "1,000,000,000 numbers"),
    "hashes.csv": (lambda: b"#" * 200 + b"\nonly,two\n1,2\n", "--column word"),
}


@pytest.mark.parametrize("name", FILES)
def test_a_file_is_refused_by_name(tmp_path, name):
    content, message = FILES[name]
    (tmp_path / name).write_bytes(content())
    error = capped(tmp_path, "ingest", "readings", name, "--corpus", "c")
    assert name in error
    assert message in error


def test_damage_to_any_byte_of_parquets_column_details_does_not_abort_the_process(tmp_path):
    (tmp_path / "a").write_bytes(parquet(pa.table({"word": ["a", None], "v": [["x"], []]})))
    script = """
import contextlib, pathlib
from featurestore import FeaturestoreError
from featurestore.readers.parquet import read_parquet
data = pathlib.Path("a").read_bytes()
for at in range(len(data) - 8 - int.from_bytes(data[-8:-4], "little"), len(data) - 8):
    for change in (2, 16):
        with contextlib.suppress(FeaturestoreError):
            list(read_parquet(data[:at] + bytes([data[at] ^ change]) + data[at + 1 :], "a"))
"""
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["define", "--name", "w", "--features", "length@-99999999..0"], "limit is 100 words"),
        (["compare", "--baseline", "gaze_ms ~ " + "length + " * 2000 + "1"], "is 10,000"),
        (
            ["compare", "--baseline", "gaze_ms ~ " + "*".join("abcdefghijklmnopqrstuvwxyz")],
            "1,000 terms",
        ),
        (["compare", "--baseline", "gaze_ms ~ " + "(" * 2000 + "length" + ")" * 2000], "50 deep"),
    ],
    ids=["window", "formula", "terms", "brackets"],
)
def test_an_option_is_refused(demo, arguments, message):
    assert message in capped(demo.parent, *arguments, "--db", demo)
