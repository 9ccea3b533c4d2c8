"""Reading a package of ours back into a store. It may be a stranger's, so it is only ever data."""

import json
import re
from pathlib import Path
from typing import Any

import duckdb
import pyarrow as pa
import pyarrow.csv

from featurestore import limits
from featurestore.counts.token_counts import update_frequencies
from featurestore.errors import FeaturestoreError, first_line
from featurestore.exchange.contents import NOT_CARRIED, PACKAGE_FORMAT
from featurestore.exchange.writing import DESCRIPTOR
from featurestore.options import Db, PathLike
from featurestore.progress import warn
from featurestore.readers.parquet import open_parquet
from featurestore.store import planning
from featurestore.store.base import migrations
from featurestore.store.base.connection import Connection, column_types, records, registered, scalar
from featurestore.store.base.files import checksum
from featurestore.store.base.quoting import identifier, literal
from featurestore.store.reading import read
from featurestore.store.sets import put_sets
from featurestore.store.tables import observations, steps, texts
from featurestore.store.tables.corpora import get_corpus
from featurestore.store.tables.ownership import drop_corpus, shared_tables
from featurestore.store.tables.stored_features import relation_name
from featurestore.store.upgrades.spelling import upgrade_corpus
from featurestore.store.writing import write

Resource = dict[str, Any]

_SQL_TYPE = re.compile(r"[A-Z]+(\(\d+, ?\d+\))?(\[\d*\])?")
_NOT_OURS = (
    "Only a package written by `featurestore export` can be built; "
    "for other tables, use `featurestore ingest`."
)


def import_package(package: PathLike, *, db: Db = None) -> steps.Outcome:
    """Add the corpora of an exported package. A newer export of them replaces them."""
    path = Path(package) / DESCRIPTOR if Path(package).is_dir() else Path(package)
    try:
        descriptor = json.loads(path.read_text(encoding="utf-8-sig"))
        about = descriptor["featurestore"]
        if not descriptor["resources"]:
            raise FeaturestoreError(f"The export to {path.parent} was stopped. Export it again.")
        if (
            about["packageFormat"] > PACKAGE_FORMAT
            or about["storeFormat"] > migrations.latest_version()
        ):
            raise FeaturestoreError(f"{path} is from a newer featurestore. Upgrade featurestore.")
        corpora = [str(name) for name in about["corpora"]]
        resources = [resource for resource in descriptor["resources"] if "featurestore" in resource]
        for resource in resources:
            _verify(path.parent, resource)
        name = f"package {', '.join(corpora)}"
        step = planning.plan(
            db, name, "build", corpus=corpora[0], settings={"corpora": corpora}, files=[path]
        )
        if not (outcome := planning.already_done(db, step)):
            tables = [(resource, _load(path.parent, resource)) for resource in resources]
            with write(db) as connection:
                _make_room(connection, corpora, path)
                _put(connection, corpora, tables)
                if about["storeFormat"] == 1:
                    for corpus in corpora:
                        upgrade_corpus(connection, get_corpus(connection, corpus))
                update_frequencies(connection)
                outcome = steps.record(connection, step, {"corpora": corpora})
        # Each set is a write of its own, so a stopped import can lack some.
        sets = _sets(db, path.parent, resources, only_missing=not outcome.changed)
    except (
        KeyError,
        IndexError,
        TypeError,
        ValueError,
        AttributeError,
        RecursionError,
        duckdb.Error,
    ) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else first_line(error)
        raise FeaturestoreError(
            f"{path} can't be read: {cause}. Nothing was stored. {_NOT_OURS}"
        ) from error
    for row in sets:
        given = (None if row["query"] else row["features"], row["query"], None)
        try:
            put_sets(db, row["name"], *given, row["across_sentences"], row["materialized"])
        except FeaturestoreError as error:
            warn(f"The set {row['name']} of {path} was left out: {error}")
    return outcome


def _sets(
    db: Db, folder: Path, resources: list[Resource], only_missing: bool
) -> list[dict[str, Any]]:
    for resource in resources:
        if resource["featurestore"].get("table") == "feature_sets":
            query = f"""
                FROM ({_select(resource, 0)})
                WHERE NOT ({only_missing} AND lower(name) IN (SELECT lower(name) FROM feature_sets))
                ORDER BY position
            """
            rows = _load(folder, resource)
            with read(db) as connection, registered(connection, "incoming", rows):
                return records(connection, query)
    return []


def _verify(folder: Path, resource: Resource) -> None:
    file = (folder / resource["path"]).resolve()
    if not file.is_relative_to(folder.resolve()) or not file.is_file():
        raise FeaturestoreError(
            f"{folder / DESCRIPTOR} lists {resource['path']}, which is not a file in its folder. "
            "Get the whole package again."
        )
    if f"sha256:{checksum(file)}" != resource["hash"]:
        raise FeaturestoreError(
            f"{file} has changed since it was exported: its checksum is wrong. Nothing was stored. "
            "Get the package again, or add the changed table with `featurestore ingest`."
        )


def _load(folder: Path, resource: Resource) -> pa.Table:
    file = folder / resource["path"]
    if resource["format"] == "parquet":
        return open_parquet(file.read_bytes(), str(file)).read()
    return pyarrow.csv.read_csv(
        pa.input_stream(file, compression=None),
        read_options=pyarrow.csv.ReadOptions(block_size=limits.LINE_BYTES),
        parse_options=pyarrow.csv.ParseOptions(newlines_in_values=True),
        convert_options=pyarrow.csv.ConvertOptions(
            column_types={field["name"]: pa.string() for field in resource["schema"]["fields"]},
            null_values=[""],
            strings_can_be_null=True,
            quoted_strings_can_be_null=False,
        ),
    )


def _make_room(connection: Connection, corpora: list[str], path: Path) -> None:
    """Only a corpus that came from a package, and got no work since, is replaced."""
    for corpus in corpora:
        present = scalar(
            connection, "SELECT corpus FROM corpora WHERE lower(corpus) = lower(?)", [corpus]
        )
        if present is None:
            continue
        replaceable = scalar(
            connection,
            """
            SELECT max(step_no) FILTER (starts_with(name, 'package ')
                    AND list_contains(settings ->> '$.corpora[*]', $1))
                >= max(step_no) FILTER (corpus = $1 AND command <> 'build')
            FROM steps
            """,
            [present],
        )
        if not replaceable:
            raise FeaturestoreError(
                f"The store already has a corpus {present}, which {path} would replace. Build it "
                f"with another --db, or first run `featurestore remove --corpus {present}`."
            )
        drop_corpus(connection, present, keep_runs=True)


def _select(resource: Resource, shift: int) -> str:
    """The resource's columns with their SQL types, and its token ids moved clear of the store's."""
    columns = []
    for field in resource["schema"]["fields"]:
        name, sql_type = identifier(field["name"]), field["sqlType"]
        if not _SQL_TYPE.fullmatch(sql_type):
            raise ValueError(f"{field['name']} has the unknown type {sql_type}")
        value = f"{name}{'::JSON' if sql_type.endswith(']') else ''}::{sql_type}"
        columns.append(f"{value}{f' + {shift}' if field['name'] == 'token_id' else ''} AS {name}")
    return f"SELECT {', '.join(columns)} FROM incoming"


def _put(
    connection: Connection, corpora: list[str], tables: list[tuple[Resource, pa.Table]]
) -> None:
    """Write all the tables but the sets."""
    by_table = {
        resource["featurestore"].get("table"): (resource, rows) for resource, rows in tables
    }
    shift = _put_words(connection, corpora, *by_table["tokens"], by_table["corpora"])
    last_step = scalar(connection, "SELECT coalesce(max(step_no), 0) FROM steps")
    allowed = {*shared_tables(connection), "resources"} - {*NOT_CARRIED}
    digests = {}
    for resource, rows in tables:
        home, select = resource["featurestore"], _select(resource, shift)
        table = home.get("table")
        if table in ("tokens", "corpora", "feature_sets"):
            continue
        with registered(connection, "incoming", rows):
            if table == "resources":
                digests = dict(connection.execute(select).fetchall())
            elif table == "steps":
                connection.execute(f"""
                    INSERT INTO steps BY NAME SELECT * REPLACE (step_no + {last_step} AS step_no)
                    FROM ({select}) WHERE name NOT IN (SELECT name FROM steps)
                """)
            elif table in allowed:
                _check_own(connection, select, corpora)
                connection.execute(f"INSERT INTO {identifier(table)} BY NAME {select}")
            elif table is None and home.get("readings", home.get("corpus")) in corpora:
                _check_own(connection, select, corpora)
                own = (
                    observations.observations_table(home["readings"])
                    if "readings" in home
                    else relation_name(home["corpus"], home["producer"])
                )
                connection.execute(f"CREATE TABLE {own} AS {select}")
            else:
                raise ValueError(f"{resource['name']} has no place in a store")
    _adopt_digests(connection, corpora, digests)


def _check_own(connection: Connection, select: str, corpora: list[str]) -> None:
    """A package adds rows only to its own corpora."""
    theirs = f"corpus IN ({', '.join(map(literal, corpora))})"
    conditions = {
        "corpus": theirs,
        "token_id": f"coalesce(token_id IN (SELECT token_id FROM tokens WHERE {theirs}), true)",
    }
    for key in conditions.keys() & column_types(connection, f"({select})"):
        if scalar(connection, f"SELECT 1 FROM ({select}) WHERE ({conditions[key]}) IS NOT true"):
            raise ValueError(f"a table has rows of a {key} that the package lacks")


def _put_words(
    connection: Connection,
    corpora: list[str],
    resource: Resource,
    words: pa.Table,
    described: tuple[Resource, pa.Table],
) -> int:
    """Token ids stay as they are if the store has none of them. Returns how far they moved."""
    with registered(connection, "incoming", described[1]):
        _check_own(connection, _select(described[0], 0), corpora)
        connection.execute(f"INSERT INTO corpora BY NAME {_select(described[0], 0)}")
    with registered(connection, "incoming", words):
        for field in resource["schema"]["fields"]:
            if field["name"].startswith("source_"):
                connection.execute(
                    "ALTER TABLE tokens ADD COLUMN IF NOT EXISTS "
                    f"{identifier(field['name'])} VARCHAR"
                )
        [(first, last, repeated)] = connection.execute(
            "SELECT min(token_id), max(token_id), count(*) > count(DISTINCT token_id) "
            f"FROM ({_select(resource, 0)})"
        ).fetchall()
        if repeated:
            raise ValueError("two words have one token_id")
        clash = scalar(
            connection, "SELECT 1 FROM tokens WHERE token_id BETWEEN ? AND ?", [first, last]
        )
        shift = scalar(connection, "SELECT max(token_id) FROM tokens") + 1 - first if clash else 0
        connection.execute(f"INSERT INTO tokens BY NAME {_select(resource, shift)}")
        _check_own(connection, _select(resource, shift), corpora)
    texts.refresh(connection)  # before the features come, which it would take for stale
    return int(shift)


def _adopt_digests(connection: Connection, corpora: list[str], digests: dict[str, str]) -> None:
    """Moved token ids change the words' digest, but what was up to date still is."""
    for name, value in digests.items():
        kind, _, corpus = name.partition(":")
        if corpus in corpora and kind == "tokens":
            connection.execute(
                "UPDATE steps SET inputs = replace(inputs, ?, ?) WHERE corpus = ?",
                [value, steps.resource_digests(connection, [name])[name], corpus],
            )
        elif corpus in corpora and kind != "counts":
            steps.publish(connection, name, value)
