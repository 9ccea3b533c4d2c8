"""What a user's type checker and editor see of the package."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import featurestore

ROOT = Path(__file__).parents[2]
SCRIPT = """import featurestore
featurestore.trian("length")
featurestore.score_lm(name="gpt2", modle="gpt2")
featurestore.score_lm(name="gpt2", model="gpt2", window_pieces="many")
featurestore.score_lm(name="gpt2", model="gpt2").changed
featurestore.open("study.duckdb").sql("FROM tokens")
"""


def test_mypy_finds_a_misspelt_function_a_misspelt_argument_and_a_wrong_type(tmp_path, unavailable):
    if subprocess.run([sys.executable, "-c", "import mypy"], capture_output=True).returncode:
        unavailable("needs mypy, from the extra `dev`")
    (tmp_path / "script.py").write_text(SCRIPT)
    # Other packages are skipped, as reading their types takes a minute and settles nothing here.
    (tmp_path / "mypy.ini").write_text(
        "[mypy]\nfollow_imports = skip\n[mypy-featurestore.*]\nfollow_imports = silent\n"
    )
    checked = subprocess.run(
        [sys.executable, "-m", "mypy", "--no-site-packages", "script.py"],
        cwd=tmp_path,
        env=os.environ | {"MYPYPATH": str(ROOT)},
        capture_output=True,
        text=True,
    )
    errors = [line for line in checked.stdout.splitlines() if ": error:" in line]
    assert [line.split(":")[1] for line in errors] == ["2", "3", "4"], checked.stdout
    assert '"trian"' in errors[0]
    assert '"modle"' in errors[1]


def test_a_misspelt_name_fails_when_it_runs_too():
    with pytest.raises(AttributeError, match="trian"):
        _ = featurestore.trian
    with pytest.raises(TypeError, match="modle"):
        featurestore.score_lm(name="gpt2", modle="gpt2")
