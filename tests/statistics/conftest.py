import json
import shutil
import subprocess

import numpy as np
import pyarrow as pa
import pyarrow.csv
import pytest


@pytest.fixture(scope="session")
def run_r(unavailable, tmp_path_factory):
    """Run R code with lme4 loaded. The value of its last line comes back through JSON."""

    def run(code):
        if not shutil.which("Rscript"):
            unavailable("needs R with lme4 and jsonlite")
        script = tmp_path_factory.mktemp("r") / "oracle.R"
        script.write_text(
            'if (!all(c("lme4", "jsonlite") %in% .packages(TRUE))) quit(status = 3)\n'
            f"suppressMessages(library(lme4))\nanswer <- local({{\n{code}\n}})\n"
            "cat(jsonlite::toJSON(answer, auto_unbox = TRUE, digits = NA))\n",
            encoding="utf-8",
        )
        done = subprocess.run(["Rscript", script], capture_output=True, text=True)
        if done.returncode == 3:
            unavailable("needs R with lme4 and jsonlite")
        assert done.returncode == 0, done.stderr
        return json.loads(done.stdout)

    return run


@pytest.fixture(scope="session")
def write_table(tmp_path_factory):
    def write(**columns):
        path = tmp_path_factory.mktemp("table") / "table.csv"
        pyarrow.csv.write_csv(pa.table(columns), path)
        return path

    return write


@pytest.fixture(scope="session")
def simulated_reading(write_table):
    """Simulated: 16 readers of 12 texts of 20 words, with a tenth of the rows lost."""
    random = np.random.default_rng(7)
    reader, item = np.divmod(np.flatnonzero(random.random(16 * 240) > 0.1), 240)
    rows, text = len(item), item // 20
    length, surprisal = random.integers(1, 12, 240)[item], random.gamma(4, 2, 240)[item]
    condition = random.integers(0, 3, rows)
    signal = (
        0.03 * length
        + (0.02 + random.normal(0, 0.01, 16)[reader]) * surprisal
        + 0.05 * condition
        + random.normal(0, 0.2, 16)[reader]
        + random.normal(0, 0.1, 240)[item]
        + random.normal(0, 0.1, 12)[text]
    )
    chance = 1 / (1 + np.exp(3 * signal - 1))
    return write_table(
        reader=[f"p{n:02}" for n in reader],
        item=item,
        pair=item // 2,
        text_id=text,
        length=length,
        surprisal=surprisal,
        noise=random.normal(size=rows),
        condition=np.array(["low", "mid", "top"])[condition],
        side=np.array(["left", "right"])[random.integers(0, 2, rows)],
        gaze_ms=np.exp(5 + signal + random.normal(0, 0.3, rows)),
        regressed=(random.random(rows) < chance).astype(int),
        hits=random.binomial(5, chance),
    )
