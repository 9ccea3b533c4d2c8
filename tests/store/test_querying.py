import json
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import featurestore

VALUES = (
    "FROM (VALUES ('=1+1', 0.1, NULL), ('a,\"b\"', 2.5, ''), ('007', NULL, '[red]x')) v(w, x, y)"
)


def test_csv_has_values_as_they_are_and_null_as_empty(cli, demo):
    assert (
        cli("query", VALUES, "--format", "csv").out
        == 'w,x,y\n=1+1,0.1,\n"a,""b""",2.5,""\n007,,[red]x\n'
    )


def test_json_is_strict(cli, demo):
    assert json.loads(cli("query", VALUES, "--json").out)[0] == {"w": "=1+1", "x": 0.1, "y": None}
    assert json.loads(cli("query", "SELECT 'nan'::DOUBLE AS x", "--json").out) == [{"x": None}]
    assert json.loads(cli("query", "FROM tokens LIMIT 0", "--json").out) == []


def test_a_table_shows_markup_and_control_characters_as_text(cli, demo):
    assert "[red]x" in cli("query", VALUES).out
    assert "\\x1b" in cli("query", "SELECT chr(27)").out


@pytest.mark.parametrize(
    "sql",
    [
        "DESCRIBE tokens",
        "SHOW TABLES",
        "SUMMARIZE tokens",
        "EXPLAIN FROM tokens",
        "PRAGMA table_info(tokens)",
    ],
)
def test_statements_that_describe_the_store_work(cli, demo, sql):
    assert "token" in cli("query", sql).out


def test_the_output_file_names_its_format(cli, demo):
    assert cli("query", "FROM talep_features", "--output", "out.parquet").code == 0
    assert pq.read_table(demo.parent / "out.parquet")["word"][:2].to_pylist() == ["A", "bee"]


def test_a_query_changes_nothing(cli, demo):
    before = demo.read_bytes()
    assert "read-only" in cli("query", "DELETE FROM tokens").err
    assert cli("query", "SELECT 1", "--output", demo).code == 1
    assert demo.read_bytes() == before


def test_with_no_store_a_query_makes_none(cli, db):
    assert "featurestore build" in cli("query", "SELECT 1").err
    assert not db.exists()


def test_python_gets_rows_frames_and_batches_and_holds_no_lock(demo):
    store = featurestore.open(demo)
    assert store.sql("SELECT word FROM tokens WHERE text_id = ?", ["bees"]).fetchone() == ("A",)
    assert store.frame("SELECT word FROM tokens").shape == (541, 1)
    batches = list(store.batches("FROM readings", batch_size=1000))
    assert pa.Table.from_batches(batches).num_rows == 5410
    next(iter(store.batches("FROM readings", batch_size=1000)))
    assert featurestore.define_set("after", features="length", db=demo)[0].changed


def test_features_lists_units_and_coverage(cli, demo):
    listed = {row["name"]: row for row in json.loads(cli("features", "--json").out)}
    assert (listed["length"]["unit"], listed["length"]["coverage"]) == ("characters", 1)
    assert listed["cooc_p"]["coverage"] == 0
    assert 'Did you mean "demo"' in cli("features", "--corpus", "deom").err


@pytest.mark.parametrize(
    "arguments", [["--help"], ["query", "SELECT 1"], ["query", "FROM tokens", "--json"]]
)
def test_help_and_query_import_no_heavy_library(demo_template, arguments):
    where = ["--db", demo_template] if len(arguments) > 1 else []
    command = [sys.executable, "-X", "importtime", "-m", "featurestore", *arguments, *where]
    lines = subprocess.run(command, capture_output=True, text=True, check=True).stderr.splitlines()
    imported = {line.rpartition("|")[2].strip() for line in lines}
    assert "typer" in imported
    assert not imported & {
        "torch",
        "stanza",
        "gensim",
        "transformers",
        "pyarrow",
        "numpy",
        "polars",
    }
