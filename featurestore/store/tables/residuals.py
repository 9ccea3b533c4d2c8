"""Residuals: columns of a corpus's readings that a step computed from the others.

They stand in the corpus's own table, so they move, travel and go with its rows.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from featurestore.errors import FeaturestoreError
from featurestore.store.base.columns import split_windowed
from featurestore.store.base.connection import Connection, column_types, registered, scalar
from featurestore.store.base.quoting import identifier
from featurestore.store.tables.observations import (
    COMMON_MEASURES,
    FIXED_COLUMNS,
    columns_by_corpus,
    has_readings,
    observations_table,
    reading_columns,
)
from featurestore.store.tables.steps import Step
from featurestore.store.tables.stored_features import define

if TYPE_CHECKING:
    import pyarrow as pa

ROW_KEYS = ("token_id", "reader", "trial")


def residual_step(corpus: str, name: str) -> str:
    """The name of the step that makes the column."""
    return f"residualize {name.lower()} on {corpus}"


def check_residual_name(
    connection: Connection, corpus: str, name: str, used: Sequence[str] = ()
) -> None:
    """Refuse a name that something else has, and a model that reads a residual."""
    if not has_readings(connection, corpus):
        raise FeaturestoreError(f"{corpus} has no readings. Add them with `ingest readings`.")
    query = "SELECT lower(name) FROM reading_columns WHERE role <> 'residual'"
    taken = {other for (other,) in connection.execute(query).fetchall()}
    taken |= {*map(str.lower, column_types(connection, "token_features"))}
    if name.lower() in {*taken, *COMMON_MEASURES, *FIXED_COLUMNS} or split_windowed(name)[1]:
        raise FeaturestoreError(f"{name} already names a column. Choose another --name.")
    residuals = {name.lower(), *map(str.lower, reading_columns(connection, corpus, "residual"))}
    if again := [column for column in used if split_windowed(column)[0].lower() in residuals]:
        raise FeaturestoreError(
            f"{again[0]} is itself a residual. Put all the terms in one formula of the measure."
        )


def put_residuals(
    connection: Connection, step: Step, about: str, response: str, rows: "pa.Table"
) -> None:
    """Store the `value` of each of `rows`, which have the `ROW_KEYS`. Other rows get NULL."""
    corpus, name = str(step.corpus), step.settings["name"]
    check_residual_name(connection, corpus, name)
    drop_residuals(connection, corpus, name)
    define(connection, corpus, [name], step.definition, step.name)
    table = observations_table(corpus)
    with registered(connection, "new_residuals", rows):
        connection.execute(f"""
            CREATE OR REPLACE TABLE {table} AS
            SELECT old.*, new.value AS {identifier(name)}
            FROM {table} AS old
            LEFT JOIN new_residuals AS new ON old.token_id = new.token_id::BIGINT
                AND old.reader IS NOT DISTINCT FROM new.reader
                AND old.trial IS NOT DISTINCT FROM new.trial
            ORDER BY old.rowid
        """)
    # With no unit, a region gets no sum of them.
    own = columns_by_corpus(connection)[corpus]
    summed = next((c.stored for c in own if c.additive and c.name.lower() == response.lower()), "")
    query = "SELECT unit FROM reading_columns WHERE corpus = ? AND name = ?"
    connection.execute(
        """
        INSERT INTO reading_columns (corpus, position, name, role, unit, description)
        SELECT $1, max(position) + 1, $2, 'residual', $3, $4 FROM reading_columns WHERE corpus = $1
        """,
        [corpus, name, scalar(connection, query, [corpus, summed]), about],
    )


def drop_residuals(connection: Connection, corpus: str, name: str) -> None:
    """Take out the column, if it is there."""
    if connection.execute(
        "DELETE FROM reading_columns WHERE corpus = ? AND role = 'residual' "
        "AND lower(name) = lower(?) RETURNING name",
        [corpus, name],
    ).fetchall():
        table = observations_table(corpus)
        connection.execute(
            f"CREATE OR REPLACE TABLE {table} AS SELECT * EXCLUDE ({identifier(name)}) FROM {table}"
        )
