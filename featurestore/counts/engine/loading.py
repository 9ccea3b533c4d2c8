"""Finished counts from the work folder into the store."""

import json
from dataclasses import asdict

from featurestore.counts.engine.workspace import Workspace
from featurestore.progress import progress
from featurestore.store.base.connection import Connection, scalar
from featurestore.store.tables.ngrams import (
    END_ID,
    FIRST_WORD_ID,
    MAX_ORDER,
    START_ID,
    CountsSource,
    drop_source,
    put_source,
    table_name,
)
from featurestore.text.tokenization import Tokenization

READ_FILES = "read_parquet(?, hive_partitioning = false)"


def load_counts(
    connection: Connection,
    workspace: Workspace,
    name: str,
    tokenization: Tokenization,
    total: int | None,
) -> CountsSource:
    """Replace the source of that name, in the caller's transaction."""
    drop_source(connection, name)
    order = max((k for k in range(2, MAX_ORDER + 1) if workspace.parts(k)), default=1)
    with progress("Storing", order) as advance:
        for k in range(2, order + 1):
            files = [str(path) for path in workspace.parts(k)]
            connection.execute(
                f"CREATE TABLE {table_name(name, k)} AS FROM {READ_FILES}",
                [files],
            )
            advance(1)
        words = table_name(name, 1)
        query = f"SELECT w1, word, n FROM {READ_FILES}"
        if order > 1:
            query = f"""
                SELECT w1, word, n, coalesce(predecessors, 0)::INTEGER AS predecessors
                FROM ({query}) LEFT JOIN (
                    SELECT w2 AS w1, count(*) AS predecessors FROM {table_name(name, 2)} GROUP BY w2
                ) USING (w1)"""
        connection.execute(f"CREATE TABLE {words} AS {query} ORDER BY w1", [str(workspace.words)])

    tokens, sentences, types = connection.execute(f"""
        SELECT
            sum(n) FILTER (w1 NOT IN ({START_ID}, {END_ID})),
            sum(n) FILTER (w1 = {START_ID}),
            count(*) FILTER (w1 >= {FIRST_WORD_ID} AND n > 0)
        FROM {words}""").fetchall()[0]
    complete = _complete_order(connection, name, order)
    conventions = json.dumps(asdict(tokenization))
    source = CountsSource(name, order, complete, total or tokens, sentences, types, conventions)
    put_source(connection, source)
    return source


def _complete_order(connection: Connection, name: str, order: int) -> int:
    """With nothing cut off, each n-gram that doesn't end a sentence goes on to a longer one."""
    words = table_name(name, 1)
    markers = connection.execute(
        f"SELECT n FROM {words} WHERE w1 IN ({START_ID}, {END_ID})"
    ).fetchall()
    if markers[0] != markers[1] or markers[0] == (0,):
        return 0
    for k in range(1, order):
        going_on = scalar(
            connection, f"SELECT sum(n) FROM {table_name(name, k)} WHERE w{k} <> {END_ID}"
        )
        if going_on != scalar(connection, f"SELECT sum(n) FROM {table_name(name, k + 1)}"):
            return k
    return order
