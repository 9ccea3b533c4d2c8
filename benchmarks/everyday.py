"""Time the everyday commands on the demo, in units of `python -c "import duckdb"`.

    python benchmarks/everyday.py [COMMAND]... [--runs N] [--beside OTHER_CHECKOUT]

Each is a whole process, and the figures are medians. The runs alternate, so that all meet the same
load. `--beside` times another checkout in the same run.
"""

import argparse
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

BASELINE = "log(gaze_ms) ~ length + zipf + (1|reader)"
TRAIN = ["train", "--features", "raw,frequencies,cloze", "--target", "gaze_ms"]
BUILD = ["build", "demo"]
COMMANDS = {
    "build-new": BUILD,
    "build-again": BUILD,
    "query": ["query", "SELECT 1"],
    "report": ["report"],
    "compare": ["compare", "--baseline", BASELINE, "--add", "cloze_logit"],
    "linear": [*TRAIN, "--model", "linear"],
    "ablation": [*TRAIN, "--ablate", "cumulative"],
}


def seconds(arguments: list[str], checkout: Path, folder: Path) -> tuple[float, float]:
    """Wall time and CPU time."""
    env = os.environ | {"PYTHONPATH": str(checkout), "FEATURESTORE_CACHE": str(folder / "cache")}
    env["PYTHONDONTWRITEBYTECODE"] = ""  # an installed package has its bytecode
    started, before = time.perf_counter(), os.times()
    command = [sys.executable, *arguments]
    subprocess.run(command, check=True, capture_output=True, cwd=folder, env=env)
    return time.perf_counter() - started, sum(os.times()[2:4]) - sum(before[2:4])


def run(name: str, checkout: Path, folder: Path) -> tuple[float, float]:
    """One command, on the demo as the commands before it left it."""
    store = folder / "featurestore.duckdb"
    if not store.exists():
        seconds(["-m", "featurestore", *BUILD], checkout, folder)
    if name == "build-new":
        store.unlink()
    return seconds(["-m", "featurestore", *COMMANDS[name]], checkout, folder)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("commands", nargs="*", help=", ".join(COMMANDS))
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--beside", type=Path, action="append", default=[])
    options = parser.parse_args()
    checkouts = [Path(__file__).resolve().parents[1], *map(Path.resolve, options.beside)]
    times, units = defaultdict(list), []
    with tempfile.TemporaryDirectory() as scratch:
        for _ in range(options.runs):
            for name in options.commands or COMMANDS:
                for number, checkout in enumerate(checkouts):
                    (folder := Path(scratch, str(number))).mkdir(exist_ok=True)
                    units.append(seconds(["-c", "import duckdb"], checkout, folder))
                    times[name, checkout].append(run(name, checkout, folder))
    unit, cpu_unit = map(statistics.median, zip(*units, strict=True))
    print(f"import duckdb: {unit:.3f} s")
    for (name, checkout), pairs in times.items():
        wall, cpu = map(statistics.median, zip(*pairs, strict=True))
        label = f"{name:24} {checkout.name if options.beside else '':10}"
        print(f"{label} {wall:6.2f} s: ratio {wall / unit:5.1f} (of CPU time {cpu / cpu_unit:.1f})")


if __name__ == "__main__":
    main()
