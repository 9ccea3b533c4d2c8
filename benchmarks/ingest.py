"""Time `ingest`: on GECO beside DuckDB loading the same files, and on large simulated studies.

    python benchmarks/ingest.py DATA_FOLDER [--repeats 3]
    python benchmarks/ingest.py --simulated [--rows 1 5 25] [--shapes csv files ...]

Every time is that of a fresh process. Start-up is the same process on the first rows of the same
files. Peak memory needs Linux. 25 million simulated rows need 5 GB of temporary disk.
"""

import argparse
import gzip
import json
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack
from itertools import islice
from pathlib import Path

import numpy as np
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq

MEASURED = """
import json, sys, time
started = time.perf_counter()
folder, db = sys.argv[1:]
{work}
try:
    # Unlike getrusage, this leaves out what the parent process held.
    with open("/proc/self/status") as status:
        peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM")) / 2**10
except OSError:
    peak = float("nan")
print(json.dumps([time.perf_counter() - started, time.process_time(), peak]))
"""
DUCKDB = """
import duckdb
with duckdb.connect(db) as connection:
    for table, files in (("material", "English*"), ("readings", "pp*")):
        connection.execute(f"CREATE TABLE {table} AS FROM read_csv(?)", [f"{folder}/{files}"])
"""
FEATURESTORE = """
import tomllib
from pathlib import Path
import featurestore
from featurestore.store.base.location import packaged
manifest = tomllib.loads((packaged("corpora") / "geco.toml").read_text(encoding="utf-8"))
for section in ("text", "readings"):
    ingest = getattr(featurestore, f"ingest_{section}")
    [options] = manifest[section]
    files = sorted(Path(folder).glob(options.pop("files")[0] + "*"))
    results = ingest(files, corpus="geco", db=db, **options).results
assert results["readers"] == len(files)
"""
SIMULATED = """
import featurestore
featurestore.ingest_text(f"{{folder}}/texts.csv", corpus={corpus!r}, db=db, language="en")
done = featurestore.ingest_readings(f"{{folder}}/rows", corpus={corpus!r}, db=db, **{options!r})
assert done.results["rows"] == {rows}, done.results
"""
TEXTS, WORDS = 100, 500  # each simulated reader has a row for each
SHAPES = {
    "csv": "one CSV of 10 columns",
    "again": "that file changed, over its old rows",
    "second": "that file into another corpus of that store",
    "files": "a CSV a reader",
    "by word": "one CSV, sorted by word and not by reader",
    "words": "no word numbers, a row missing in a tenth of the trials, --align words",
    "wide": "one CSV of 30 columns, zstd",
    "parquet": "one Parquet file",
}


def run(work: str, folder: Path, db: Path) -> list[float]:
    """Wall seconds, CPU seconds and peak MiB."""
    command = [sys.executable, "-c", MEASURED.format(work=work), str(folder), str(db)]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    if done.returncode:
        sys.exit(done.stderr)
    return json.loads(done.stdout.splitlines()[-1])  # after any progress bar


def measure(work: str, folder: Path, scratch: Path, repeats: int) -> list[float]:
    """The medians of `run`, each time into a new store."""
    runs = []
    for _ in range(repeats):
        db = scratch / "timed.duckdb"
        db.unlink(missing_ok=True)
        runs.append(run(work, folder, db))
    return [statistics.median(values) for values in zip(*runs, strict=True)]


def first_rows(geco: Path, folder: Path) -> Path:
    """The material and one reader, cut to ten rows."""
    folder.mkdir()
    for file in (next(geco.glob("English*")), min(geco.glob("pp*"))):
        with (gzip.open if file.suffix == ".gz" else open)(file, "rb") as stream:
            (folder / file.name.removesuffix(".gz")).write_bytes(b"".join(islice(stream, 11)))
    return folder


def more_readers(geco: Path, folder: Path, times: int) -> Path:
    """Every reader's file again under other names."""
    folder.mkdir()
    shutil.copy(next(geco.glob("English*")), folder)
    for copy in range(times):
        for file in geco.glob("pp*"):
            shutil.copy(file, folder / file.name.replace("pp", f"pp{copy + 1}", 1))
    return folder


def simulated_texts() -> pl.DataFrame:
    """Random words, with a stop after every twelfth. No text has a word twice."""
    rng = np.random.default_rng(0)
    letters = list("aeioubdklmnprst")
    vocabulary = sorted({"".join(rng.choice(letters, rng.integers(3, 10))) for _ in range(8_000)})
    at = pl.int_range(pl.len())
    words = np.concatenate([rng.choice(vocabulary, WORDS, replace=False) for _ in range(TEXTS)])
    return pl.DataFrame({"word": words}).select(
        text_id=at // WORDS + 1,
        word_no=at % WORDS + 1,
        word=pl.col("word") + pl.when(at % 12 == 11).then(pl.lit(".")).otherwise(pl.lit("")),
    )


def simulated_rows(texts: pl.DataFrame, readers: int, shape: str) -> Iterator[pl.DataFrame]:
    """Random eye movements, a reader at a time, or else a text at a time."""
    rng = np.random.default_rng(1)
    names = pl.DataFrame({"reader": [f"p{number:04}" for number in range(readers)]})
    pieces = (names[number].join(texts, how="cross") for number in range(readers))
    if shape == "by word":
        pieces = (text.join(names, how="cross") for _, text in texts.group_by("text_id"))
    for rows in pieces:
        read = rng.random(rows.height) > 0.25
        first, more, later = (rng.integers(80, 400, rows.height) * read for _ in range(3))
        rows = rows.with_columns(
            trial="text_id",
            ffd=first,
            gaze=first + more,
            total=first + more + later,
            nfix=read * 3,
            pupil=rng.normal(900, 90, rows.height).round(1),
        )
        if shape == "wide":
            rows = rows.with_columns(
                **{f"x{n}": rng.integers(0, 50, rows.height) for n in range(20)}
            )
        if shape == "words":
            rows = rows.drop("word_no").filter(rng.random(rows.height) > 0.1 / WORDS)
        yield rows


def simulate(folder: Path, readers: int, shape: str) -> int:
    """Write a study in one of the `SHAPES`. Returns its number of rows."""
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "rows").mkdir(parents=True)
    (texts := simulated_texts()).write_csv(folder / "texts.csv")
    n_rows, target = 0, folder / "rows" / "all"
    with ExitStack() as stack:
        for number, rows in enumerate(simulated_rows(texts, readers, shape)):
            n_rows += rows.height
            if shape == "files":
                rows.write_csv(target.with_name(f"{number:04}.csv"))
            elif shape == "parquet":
                if not number:
                    writer = stack.enter_context(pq.ParquetWriter(target, rows.to_arrow().schema))
                writer.write_table(rows.to_arrow())
            else:
                if not number:
                    packing = "zstd" if shape == "wide" else None
                    stream = stack.enter_context(pa.output_stream(target, packing))
                stream.write(rows.write_csv(include_header=not number).encode())
    return n_rows


def time_simulated(scratch: Path, millions: list[float], shapes: list[str]) -> None:
    folder, db, n_rows = scratch / "study", scratch / "timed.duckdb", 0
    for size in millions:
        for shape in shapes:
            if shape == "again":
                with (folder / "rows" / "all").open("a") as file:
                    file.write("late,1,1,,1,200,200,200,1,900\n")
                n_rows += 1
            elif shape != "second":
                db.unlink(missing_ok=True)
                n_rows = simulate(folder, round(size * 1e6 / (TEXTS * WORDS)), shape)
            options = {"align": "words"} if shape == "words" else {}
            corpus = "second" if shape == "second" else "simulated"
            work = SIMULATED.format(corpus=corpus, options=options, rows=n_rows)
            wall, cpu, peak = run(work, folder, db)
            print(
                f"{n_rows:11,} simulated rows {wall:6.1f} s {cpu:6.1f} s CPU {peak:6.0f} MiB  "
                f"{SHAPES[shape]}",
                flush=True,
            )


def time_geco(scratch: Path, geco: Path, small_repeats: int) -> None:
    sizes = {
        "start-up": (first_rows(geco, scratch / "small"), small_repeats),
        "geco": (geco, small_repeats),
        "geco x 10": (more_readers(geco, scratch / "large", 10), 1),
    }
    seconds = {}
    for size, (folder, repeats) in sizes.items():
        for tool, work in (("duckdb", DUCKDB), ("featurestore", FEATURESTORE)):
            wall, cpu, peak = measure(work, folder, scratch, repeats)
            seconds[tool, size] = wall
            print(f"{size:10} {tool:13} {wall:6.2f} s  {cpu:6.2f} s CPU  {peak:6.0f} MiB")
    for size in ("geco", "geco x 10"):
        ours, theirs = (
            seconds[t, size] - seconds[t, "start-up"] for t in ("featurestore", "duckdb")
        )
        print(f"{size}: {ours / theirs:.1f} times DuckDB, each less its start-up")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, nargs="?")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--simulated", action="store_true")
    parser.add_argument("--rows", type=float, nargs="+", default=[1, 5, 25], help="In millions.")
    parser.add_argument("--shapes", nargs="+", choices=SHAPES, default=list(SHAPES))
    arguments = parser.parse_args()
    if not arguments.data and not arguments.simulated:
        parser.error("give the data folder, or --simulated")
    shapes = [shape for shape in SHAPES if shape in arguments.shapes]
    if {"again", "second"} & set(shapes) and "csv" not in shapes:
        parser.error("again and second follow csv")
    with tempfile.TemporaryDirectory() as name:
        if arguments.data:
            time_geco(Path(name), arguments.data / "geco", arguments.repeats)
        if arguments.simulated:
            time_simulated(Path(name), arguments.rows, shapes)


if __name__ == "__main__":
    main()
