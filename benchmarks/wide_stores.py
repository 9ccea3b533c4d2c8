"""Time a query of three columns and the report, as a store gains features of simulated numbers.

    python benchmarks/wide_stores.py [RECIPE] [--features 12 300] [--columns 1]

The store is the demo, or that of a recipe. Each scorer adds a table of `--columns` features.
"""

import argparse
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa

import featurestore

QUERY = "SELECT word, length, noise0_c0 FROM token_features"
OF_READINGS = "SELECT reader, length, noise0_c0 FROM readings"


class Noise(featurestore.Predictor):
    command = "score plugin"

    def __init__(self, number: int, columns: int) -> None:
        self.name, self.settings = f"noise{number}", {"seed": number}
        self.columns = [
            featurestore.Column(f"{self.name}_c{n}", "number", "none", self.name, "Simulated.")
            for n in range(columns)
        ]

    def predict(self, words: pa.RecordBatch) -> pa.Table:
        chance = np.random.default_rng(self.settings["seed"])
        values = {column.name: chance.normal(size=len(words)) for column in self.columns}
        return pa.table({"token_id": words["token_id"], **values})


def seconds(work: Callable[[], object], runs: int) -> float:
    times = []
    for _ in range(runs):
        started = time.perf_counter()
        work()
        times.append(time.perf_counter() - started)
    return statistics.median(times)


def measure(db: Path, runs: int) -> dict[str, float]:
    def command(*arguments: object) -> None:
        words = [sys.executable, "-m", "featurestore", *map(str, arguments), "--db", str(db)]
        subprocess.run(words, check=True, capture_output=True, cwd=db.parent)

    def connected(query: str) -> None:
        with duckdb.connect(db, read_only=True) as connection:
            connection.sql(query).to_arrow_table()

    times = {"featurestore query": seconds(partial(command, "query", QUERY), runs)}
    times["DuckDB, connecting too"] = seconds(partial(connected, QUERY), 3 * runs)
    with duckdb.connect(db, read_only=True) as connection:
        for label, query in (("DuckDB, the query alone", QUERY), ("on readings", OF_READINGS)):
            times[label] = seconds(lambda q=query: connection.sql(q).to_arrow_table(), 3 * runs)
    return times | {"report": seconds(partial(command, "report"), 1)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("recipe", nargs="?", default="demo")
    parser.add_argument("--features", type=int, nargs="+", default=[12, 150, 300])
    parser.add_argument("--columns", type=int, default=1)
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        db = featurestore.build(options.recipe, db=Path(folder, "wide.duckdb")).db
        scorers, first = 0, {}
        for features in options.features:
            started, added = time.perf_counter(), range(scorers, features // options.columns)
            for number in added:
                featurestore.run_predictor(Noise(number, options.columns), db=db)
            scorers, each = added.stop, (time.perf_counter() - started) / len(added)
            print(f"{features} features in {scorers} tables, {db.stat().st_size / 1e6:.0f} MB:")
            times = {"storing one more": each} | measure(db, options.runs)
            first = first or times
            for label, value in times.items():
                print(f"  {label:24} {value:7.3f} s: ratio {value / first[label]:.2f}", flush=True)


if __name__ == "__main__":
    main()
