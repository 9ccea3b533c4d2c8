"""Time `ingest fixations` beside DuckDB, regions beside words, and lines beside eyekit's `warp`.

    python benchmarks/fixations.py DATA_FOLDER [--eyekit FOLDER]

The million fixations are simulated. Lines are assigned to the 48 real trials of Carr et al. (2022).
eyekit is GPL and no dependency: `pip install --target FOLDER eyekit`, or set FEATURESTORE_EYEKIT.
"""

import argparse
import gzip
import json
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import polars as pl
from ingest import measure, run

from featurestore.gaze.drift import Scanpath, assign_lines

TEXTS, LINES, WORDS_A_LINE, FIXATIONS_A_TRIAL = 50, 10, 10, 100
WORD_PIXELS, LINE_PIXELS, WORDS_A_REGION = 90, 60, 4
DUCKDB = """
import duckdb
with duckdb.connect(db) as connection:
    connection.execute("CREATE TABLE fixations AS FROM read_csv(?)", [f"{folder}/fixations.csv"])
"""
FEATURESTORE = """
import featurestore
featurestore.ingest_fixations(
    f"{folder}/fixations.csv", areas=f"{folder}/areas.csv", corpus="simulated", db=db
)
"""
STIMULI = """
import featurestore
featurestore.ingest_text(f"{folder}/stimuli.csv", corpus="simulated", db=db, language="en")
"""
REGIONS = """
import duckdb
with duckdb.connect(db, read_only=True) as connection:
    assert connection.execute("FROM region_readings").to_arrow_table()["gaze_ms"].drop_null()
"""


def simulate(folder: Path, texts: int, readers: int) -> Path:
    """Readers who mostly go on by a word, and sometimes stay, skip one or go back."""
    folder.mkdir()
    chance, words = np.random.default_rng(0), LINES * WORDS_A_LINE
    text, word = np.divmod(np.arange(texts * words), words)
    left, top = word % WORDS_A_LINE * WORD_PIXELS, word // WORDS_A_LINE * LINE_PIXELS
    spelt = chance.choice(["the", "miller", "opened", "an", "old", "window."], len(word))
    boxes = {"left": left, "top": top, "right": left + WORD_PIXELS, "bottom": top + LINE_PIXELS}
    areas = {"text_id": text, "word_no": word + 1, "word": spelt, **boxes}
    pl.DataFrame(areas).write_csv(folder / "areas.csv")
    stimuli = pl.DataFrame(areas).drop(*boxes).with_columns(region=word // WORDS_A_REGION + 1)
    stimuli.write_csv(folder / "stimuli.csv")

    shape = (readers * texts, FIXATIONS_A_TRIAL)
    steps = chance.choice([-2, 0, 1, 2], shape, p=[0.1, 0.15, 0.35, 0.4])
    at = np.clip(steps.cumsum(1), 0, words - 1).ravel()
    durations = chance.gamma(8, 28, shape).astype(int) + 1
    reader, text = np.divmod(np.arange(at.size) // FIXATIONS_A_TRIAL, texts)
    fixations = {
        "reader": reader,
        "text_id": text,
        "start": ((durations + 30).cumsum(1) - durations).ravel(),
        "duration": durations.ravel(),
        "x": (left[at] + chance.uniform(0, WORD_PIXELS, at.size)).round(1),
        "y": (top[at] + chance.normal(LINE_PIXELS / 2, 8, at.size)).round(1),
    }
    pl.DataFrame(fixations).write_csv(folder / "fixations.csv")
    return folder


def measures() -> None:
    with tempfile.TemporaryDirectory() as name:
        scratch, seconds = Path(name), {}
        for size, shape in {"start-up": (1, 1), "a million": (TEXTS, 200)}.items():
            folder = simulate(scratch / size, *shape)
            for tool, work, repeats in (("duckdb", DUCKDB, 3), ("featurestore", FEATURESTORE, 1)):
                wall, cpu, peak = measure(work, folder, scratch, repeats)
                seconds[tool, size] = wall
                print(f"{size:10} {tool:13} {wall:6.2f} s  {cpu:6.2f} s CPU  {peak:6.0f} MiB")
    ours, theirs = (seconds[tool, "a million"] for tool in ("featurestore", "duckdb"))
    net = (ours - seconds["featurestore", "start-up"]) / (theirs - seconds["duckdb", "start-up"])
    print(
        f"A million simulated fixations to measures: {ours / theirs:.1f} times DuckDB's load, "
        f"or {net:.1f} times, each less its start-up"
    )


def regions() -> None:
    with tempfile.TemporaryDirectory() as name:
        folder, db = simulate(Path(name) / "study", TEXTS, 200), Path(name) / "regions.duckdb"
        run(STIMULI, folder, db)
        for job, work in {"word measures": FEATURESTORE, "region_readings": REGIONS}.items():
            wall, cpu, peak = run(work, folder, db)
            print(f"With regions, {job:16} {wall:6.2f} s  {cpu:6.2f} s CPU  {peak:6.0f} MiB")


def lines(carr: Path, eyekit_folder: str | None) -> None:
    passages = json.loads((carr / "passages.json").read_text(encoding="utf-8"))
    trials = [
        (passages[t["passage_id"]]["__TextBlock__"], t["fixations"]["__FixationSequence__"])
        for t in json.loads(gzip.decompress((carr / "sample.json.gz").read_bytes())).values()
    ]
    paths = []
    for block, fixations in trials:
        x, y = np.array([(fixation["x"], fixation["y"]) for fixation in fixations], float).T
        ends = 368.0 + 16 * np.array([len(line) for line in block["text"]])
        paths.append(Scanpath(x, y, 155.0 + 64 * np.arange(len(ends)), 0 * ends + 352, ends, 64))
    started = time.process_time()
    assign_lines(paths)
    ours = time.process_time() - started
    print(f"Lines of {len(trials)} trials: featurestore {ours:.2f} s CPU")
    if not eyekit_folder:
        print("eyekit was not given, so it is not compared.")
        return
    sys.path.append(eyekit_folder)
    import eyekit

    prepared = [
        (eyekit.TextBlock(**block), eyekit.FixationSequence([tuple(f.values()) for f in fixations]))
        for block, fixations in trials
    ]
    started = time.process_time()
    for block, sequence in prepared:
        sequence.snap_to_lines(block, method="warp")
    theirs = time.process_time() - started
    print(f"eyekit's warp {theirs:.2f} s CPU: ours is {theirs / ours:.1f} times as fast")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--eyekit", default=os.environ.get("FEATURESTORE_EYEKIT"))
    arguments = parser.parse_args()
    lines(arguments.data / "carr2022", arguments.eyekit)
    measures()
    regions()


if __name__ == "__main__":
    main()
