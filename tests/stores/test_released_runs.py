"""The runs that each release stored are reported, with their own numbers and no others."""

import gzip
import json
from pathlib import Path

import duckdb
import pytest

import featurestore
from featurestore.presentation.result import result_of
from featurestore.store.base.migrations import latest_version
from featurestore.store.reading import read
from featurestore.store.tables.run_rows import get_run, outdated_runs

HERE = Path(__file__).parent


def released(db, version, *edits):
    db.write_bytes(gzip.decompress((HERE / f"demo-{version}.duckdb.gz").read_bytes()))
    tables = json.loads(gzip.decompress((HERE / f"runs-{version}.json.gz").read_bytes()))
    with duckdb.connect(db) as connection:
        for table, rows in tables.items():
            marks = ", ".join("?" * len(rows[0]))
            connection.executemany(f"INSERT INTO {table} VALUES ({marks})", rows)
        for edit in edits:
            connection.execute(edit)
    return {name: json.loads(results) for name, _, _, _, results, *_ in tables["runs"]}


def result(db, name):
    with read(db) as connection:
        return result_of(get_run(connection, name))


@pytest.mark.parametrize("version", range(1, latest_version() + 1))
def test_every_kind_of_run_is_reported_and_none_is_outdated(db, tmp_path, version):
    then = released(db, version)
    page = featurestore.write_report(tmp_path / "r.html", db=db).read_text(encoding="utf-8")
    assert all(name in page for name in then)
    assert "Only rows where length &lt; 9 are used" in page and "text_id has sum contrasts" in page
    aics = [model["aic"] for model in then["rivals"]["models"]]
    assert result(db, "rivals").frames["models"]["aic"].to_list() == aics
    with read(db) as connection:
        assert outdated_runs(connection) == {}


def test_a_comparison_claims_no_test_that_it_never_made(db):
    released(db, 1)
    rivals = result(db, "rivals")
    assert "Satterthwaite" not in " ".join(rivals.methods)
    assert rivals.frames["coefficients"]["p"].is_null().all()
    assert result(db, "skips").frames["coefficients"]["p"].is_not_null().all()


def test_a_run_is_outdated_if_what_its_sql_read_was_made_again_before_the_upgrade(db):
    released(
        db,
        1,
        "UPDATE feature_sets SET query = replace(query, 'length', 'kn_surprisal_bits')",
        "UPDATE steps SET finished_at = '2100-01-01' WHERE command = 'score ngram'",
    )
    with read(db) as connection:
        assert "features (kn_surprisal_bits)" in outdated_runs(connection)["rivals"]
