"""Commands start quickly by importing only what they use."""

import shutil
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import featurestore
from featurestore.store.base.location import packaged

pytestmark = pytest.mark.slow


def test_everyday_commands_import_only_what_they_use(tmp_path):
    def imported(*arguments):
        command = [sys.executable, "-X", "importtime", "-m", "featurestore", *arguments]
        done = subprocess.run(command, check=True, capture_output=True, text=True, cwd=tmp_path)
        return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}

    shutil.copytree(packaged("corpora") / "demo", tmp_path / "study")
    unused = {"torch", "transformers", "stanza", "gensim", "matplotlib"}
    assert not unused & imported("build", "study/demo.toml")
    model = ("--baseline", "gaze_ms ~ length + (1|reader)", "--add", "zipf")
    assert not {*unused, "pandas", "polars"} & imported("compare", *model)
    assert not {*unused, "pandas", "scipy", "wordfreq"} & imported("build", "study/demo.toml")
    assert not {"numpy", "polars", "pyarrow"} & imported("query", "SELECT 1")


def test_the_command_line_reads_nanoseconds_as_python_does(demo, tmp_path):
    times = pa.array([[1577836800123456789], [5]], pa.list_(pa.timestamp("ns")))
    pq.write_table(pa.table({"word": ["the", "a"], "at": times}), file := tmp_path / "n.parquet")
    command = ["-m", "featurestore", "ingest", "norms", file, "--name", "n", "--db", demo]
    subprocess.run([sys.executable, *command], check=True, capture_output=True)
    found = featurestore.open(demo).sql("SELECT max(n_at) FROM token_features")
    assert found == [('["2020-01-01 00:00:00.123456789"]',)]
