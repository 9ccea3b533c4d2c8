"""Time `featurestore query "SELECT 1"` beside `python -c "import duckdb"`, as whole processes."""

import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import featurestore

RUNS = 11


def seconds(arguments: list[str]) -> float:
    started = time.perf_counter()
    subprocess.run([sys.executable, *arguments], check=True, capture_output=True)
    return time.perf_counter() - started


with tempfile.TemporaryDirectory() as folder:
    db = featurestore.build("demo", db=Path(folder, "demo.duckdb")).db
    query = ["-m", "featurestore", "query", "SELECT 1", "--db", str(db)]
    pairs = [(seconds(query), seconds(["-c", "import duckdb"])) for _ in range(RUNS)]
ours, theirs = map(statistics.median, zip(*pairs, strict=True))
print(f"query {ours:.3f} s, import duckdb {theirs:.3f} s: ratio {ours / theirs:.2f}")
