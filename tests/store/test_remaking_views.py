"""A write makes only the views that it reaches, and leaves what making them all would."""

import duckdb
import pytest

import featurestore
from featurestore import FeaturestoreError
from featurestore.store.views.changed_views import forget_views
from featurestore.store.writing import write

DEFINITIONS = """
    SELECT table_name, column_name, data_type, comment FROM duckdb_columns() WHERE NOT internal
    UNION ALL SELECT view_name, sql, '', comment FROM duckdb_views() WHERE NOT internal
    ORDER BY ALL
"""


def test_a_write_that_changes_only_rows_makes_no_view(demo):
    with write(demo) as connection:
        connection.execute("COMMENT ON COLUMN readings.length IS 'as it was'")
    featurestore.exclude("gaze_ms < 80", whole_row=True, db=demo)
    query = "SELECT table_name, column_name FROM duckdb_columns() WHERE comment = 'as it was'"
    assert featurestore.open(demo).sql(query) == [("readings", "length")]


def test_views_and_comments_are_those_that_making_them_all_gives(demo):
    norms = demo.with_name("norms.csv")
    norms.write_text("word,size\nferry,6\n")
    featurestore.ingest_norms(norms, name="n", db=demo)
    featurestore.define_set("mine", sql="SELECT token_id, n_size AS x FROM token_features", db=demo)
    with duckdb.connect(demo) as connection:
        connection.execute("DROP VIEW talep_features; CREATE OR REPLACE VIEW cloze AS SELECT 1")
    norms.write_text("word,size\nferry,large\n")
    featurestore.ingest_norms(norms, name="n", db=demo)
    made = featurestore.open(demo).sql(DEFINITIONS)
    assert ("readings", "x", "VARCHAR") in [row[:3] for row in made]
    with write(demo) as connection:
        forget_views(connection)
    assert featurestore.open(demo).sql(DEFINITIONS) == made


def test_a_change_under_a_clients_view_that_would_break_a_set_is_refused(demo):
    with duckdb.connect(demo) as connection:
        connection.execute("CREATE TABLE inmost AS SELECT 1 AS token_id, 2 AS y")
        connection.execute("CREATE VIEW outer_view AS SELECT token_id, y FROM inmost")
    featurestore.define_set("mine", sql="FROM outer_view", db=demo)
    with pytest.raises(FeaturestoreError, match="break the set mine"), write(demo) as connection:
        connection.execute("ALTER TABLE inmost DROP y")
