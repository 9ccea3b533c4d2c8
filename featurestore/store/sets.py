"""Defining a set: from a --features list, or from SQL that may add columns of its own."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import duckdb

from featurestore.errors import FeaturestoreError, InTheWayError
from featurestore.options import Db, PathLike
from featurestore.readers.encoding import read_text
from featurestore.store import planning
from featurestore.store.base.columns import split_windowed
from featurestore.store.base.connection import Connection, column_types, scalar
from featurestore.store.base.quoting import check_name, identifier
from featurestore.store.reading import read
from featurestore.store.tables import design, steps
from featurestore.store.tables.observations import COMMON_MEASURES, READING_KEYS
from featurestore.store.tables.stored_features import define
from featurestore.store.views import user_views
from featurestore.store.views.terms import Catalogue, FeatureList, Term, items_of
from featurestore.store.writing import write

_CREATE = re.compile(
    r"""(?:\s|--[^\n]*|/\*.*?\*/)*+ CREATE \s+ (?:OR \s+ REPLACE \s+)? (?P<kind>VIEW|TABLE) \s+
    (?:IF \s+ NOT \s+ EXISTS \s+)? (?:main\.)? "?(?P<name>[^\s"(]+)"? \s+ AS \b (?P<query>.*)""",
    re.IGNORECASE | re.VERBOSE | re.DOTALL,
)


def put_sets(
    db: Db,
    name: str | None,
    features: FeatureList | None,
    sql: str | None,
    file: PathLike | None,
    across_sentences: bool,
    materialize: bool,
) -> list[steps.Outcome]:
    """From whichever of `features`, `sql` and `file` is given."""
    if features is not None:
        if name is None:
            raise FeaturestoreError("The set needs a name. Give one with --name.")
        listed = ",".join(items_of(features))
        return [_define(db, "--features", name, None, materialize, listed, across_sentences)]
    place = "--sql" if file is None else str(file)
    if file is not None:
        sql, name = read_text(Path(file)), name or Path(file).name.partition(".")[0]
    return [
        _define(db, place, own_name, query, materialize or is_table)
        for own_name, query, is_table in _queries(sql or "", place, name)
    ]


def _queries(sql: str, place: str, name: str | None) -> list[tuple[str, str, bool]]:
    """The name and SELECT of each statement, and whether it asks for a table."""
    try:
        statements = duckdb.extract_statements(sql)
    except duckdb.Error as error:
        raise FeaturestoreError(f"{place}: {error}") from error
    found = []
    for number, statement in enumerate(statements, 1):
        text = statement.query
        start, _ = [token for token in duckdb.tokenize(text) if token[1].name != "comment"][-1]
        text = text[:start] if text[start:].startswith(";") else text.rstrip().removesuffix(";")
        if created := _CREATE.match(text):
            found.append(
                (created["name"], created["query"].strip(), created["kind"].upper() == "TABLE")
            )
        elif statement.type == duckdb.StatementType.SELECT and len(statements) == 1 and name:
            found.append((name, text.strip(), False))
        else:
            raise FeaturestoreError(
                f"{place}, statement {number}: a set is one SELECT with a --name, "
                "or is written as CREATE VIEW name AS SELECT …"
            )
    if not found:
        raise FeaturestoreError(f"{place} holds no SQL. Write a SELECT with a token_id column.")
    return found


def _define(
    db: Db,
    place: str,
    name: str,
    query: str | None,
    materialize: bool,
    features: str = "",
    across_sentences: bool = False,
) -> steps.Outcome:
    check_name("set", name)
    settings = {"features": features, "across_sentences": across_sentences}
    step = planning.plan(
        db,
        f"define {name.lower()}",
        "define",
        settings=settings | {"sql": query, "materialize": materialize},
    )
    with read(db) as connection:
        if done := steps.recorded(connection, step):
            return done
    with write(db) as connection:
        sets = user_views.user_sets(connection)
        old = next((row for row in sets if row["name"].lower() == name.lower()), None)
        if old is None:
            _check_new_name(connection, name)
            position = max((row["position"] for row in sets), default=0) + 1
        else:
            user_views.drop_set(connection, old)
            position = _after_what_it_reads(connection, sets, old, query or features)
            sets = user_views.user_sets(connection)
        # The set is read against what was defined before it, so it can never refer to itself.
        earlier = [row for row in sets if row["position"] < position]
        catalogue = Catalogue(connection)
        for row in [*sets[len(earlier) :], *([old] if old else [])]:
            catalogue.forget(row["name"], row["new_columns"])
        new_columns: list[str] = []
        if query is None:
            if not catalogue.parse(features):
                raise FeaturestoreError(f'"{features}" selects no feature.')
        else:
            try:
                scoped = user_views.scoped_query(connection, query, earlier)
                features, new_columns = _inspect(connection, catalogue, scoped, place)
            except duckdb.Error as error:
                cause = str(error).split("\n\nLINE")[0]
                raise FeaturestoreError(f"{place}, set {name}: {cause}") from error
            _check_unclaimed(connection, place, name, new_columns)
        connection.execute(
            "INSERT INTO feature_sets VALUES (?, ?, ?, ?, ?, ?, ?)",
            [position, name, features, across_sentences, query, new_columns, materialize],
        )
        if query is not None and new_columns:
            define(connection, None, new_columns, " ".join(query.split()), step.name)
        return steps.record(connection, step, {"name": name, "new_columns": new_columns})


def _after_what_it_reads(
    connection: Connection, sets: list[dict[str, Any]], old: dict[str, Any], text: str
) -> int:
    """A set keeps its place. But later sets that it now names, and that don't use it, go first."""
    named = user_views.names_in(text)
    users = {name.lower() for name in (old["name"], *old["new_columns"])}
    free = []
    for row in sets[sets.index(old) + 1 :]:
        own = {name.lower() for name in (row["name"], *row["new_columns"])}
        if users & user_views.names_in(f"{row['query'] or ''}\n{row['features']}"):
            users |= own
        else:
            free.append((row["name"], bool(own & named)))
    if not any(is_named for _, is_named in free):
        return int(old["position"])
    last, first = sets[-1]["position"], [name for name, _ in free]
    connection.execute(
        "UPDATE feature_sets SET position = position + ? WHERE position > ? AND name NOT IN ?",
        [last, old["position"], first],
    )
    return int(old["position"] + last)


def _check_new_name(connection: Connection, name: str) -> None:
    catalogue = Catalogue(connection)
    relations = connection.execute(
        "SELECT lower(table_name) FROM duckdb_columns() WHERE schema_name = 'main'"
    ).fetchall()
    if name.lower() in {*catalogue.features, *catalogue.groups, *(row[0] for row in relations)}:
        raise FeaturestoreError(
            f"{name} is already a feature, a group, a table or a view. Choose another name."
        )


def _check_unclaimed(connection: Connection, place: str, name: str, columns: list[str]) -> None:
    claimed = scalar(
        connection,
        """
        SELECT name FROM (
            SELECT name FROM features WHERE lower(feature_group) <> lower($name) OR origin <> 'user'
            UNION ALL SELECT name FROM reading_columns WHERE lower(name) NOT IN $design
            UNION ALL SELECT unnest($reserved)
        ) WHERE lower(name) IN (SELECT lower(unnest($columns::VARCHAR[])))
        """,
        {
            "name": name,
            "columns": columns,
            "design": list(design.DESIGN),
            "reserved": [*COMMON_MEASURES, *READING_KEYS],
        },
    )
    if claimed:
        raise InTheWayError(
            f"{place}: the store already has a column {claimed}. Give yours another name with AS."
        )


def _inspect(
    connection: Connection, catalogue: Catalogue, query: str, place: str
) -> tuple[str, list[str]]:
    """What the query stands for in --features, and which of its columns are new."""
    columns = column_types(connection, f"({query})")
    if "token_id" not in map(str.lower, columns):
        raise FeaturestoreError(f"{place}: the query needs a token_id column, to name each word.")
    # Running it in full finds a value that fails to compute now, not in every later query.
    connection.execute(f"CREATE OR REPLACE TEMP TABLE new_set AS {query}")
    if repeated := scalar(
        connection, "SELECT token_id FROM new_set GROUP BY 1 HAVING count(*) > 1"
    ):
        raise FeaturestoreError(
            f"{place}: the query has several rows for token_id {repeated}. "
            "Make it one row a word, with GROUP BY token_id."
        )
    keys = {name.lower() for name in column_types(connection, "tokens")}
    # The design is passed on like a key. With other values, it is the set's own column.
    for name in [n for n in design.on_words(connection) if n.lower() in map(str.lower, columns)]:
        differing = f"""
            SELECT 1 FROM new_set LEFT JOIN {design.DESIGN_VIEW} AS store USING (token_id)
            WHERE new_set.{identifier(name)}::VARCHAR
                IS DISTINCT FROM store.{identifier(name)}::VARCHAR LIMIT 1
        """
        if len(columns) > 2 and not scalar(connection, differing):
            keys.add(name.lower())
    specs: list[str] = []
    new_columns: list[str] = []
    for column in (name for name in columns if name.lower() not in keys):
        if column.lower() in catalogue.features or catalogue.is_windowed_column(column):
            specs.append(_same_feature(connection, catalogue, column, place).spec)
        elif split_windowed(column)[0].lower() in map(str.lower, new_columns):
            raise FeaturestoreError(
                f"{place}: {column} is the name of a window on {split_windowed(column)[0]}, which "
                "a span gives you. Leave it out, or give it another name with AS."
            )
        else:
            new_columns.append(check_name("column", column))
            specs.append(f"{column}@0..0")
    connection.execute("DROP TABLE new_set")
    return ",".join(specs), new_columns


def _same_feature(connection: Connection, catalogue: Catalogue, column: str, place: str) -> Term:
    """The window on an existing feature that the column repeats. One name has one meaning."""
    known = column.lower() in catalogue.features
    feature, offset = (column, 0) if known else split_windowed(column)
    for across in (False, True):
        term = replace(
            catalogue.features[feature.lower()], offsets=(offset,), across_sentences=across
        )
        differing = f"""
            SELECT count(*) FROM new_set
            JOIN (SELECT token_id, {term.expression(offset)} AS ours FROM token_features) AS store
            USING (token_id)
            WHERE new_set.{identifier(column)} IS DISTINCT FROM store.ours
        """
        if not scalar(connection, differing):
            return term
    raise InTheWayError(
        f"{place}: the store already has a column {column}, with other values. "
        "Give yours another name with AS."
    )
