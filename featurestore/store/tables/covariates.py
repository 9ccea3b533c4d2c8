"""Covariates: columns of readers, items or trials, each kept once and joined by its keys."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, replace

from featurestore.store.base.connection import Connection, column_types, records
from featurestore.store.base.files import digest
from featurestore.store.base.quoting import identifier, literal
from featurestore.store.tables.levels import KEY_LEVELS, TRIAL, Level
from featurestore.store.tables.observations import COMMON_MEASURES, READING_KEYS

_OF_TRIALS = {"correct", "answer_ms"}
_TYPES = {"number": "DOUBLE", "truth": "BOOLEAN", "list": "BOOLEAN"}


@dataclass(frozen=True)
class Covariate:
    corpus: str
    stored: str  # as its files spell it
    name: str  # in the views, where a feature's name comes first
    keys: tuple[str, ...]
    kind: str

    @property
    def level(self) -> Level:
        return Level.of_all(KEY_LEVELS[key] for key in self.keys)

    @property
    def sql_type(self) -> str:
        return _TYPES.get(self.kind, "VARCHAR")

    @property
    def description(self) -> str:
        return f"{self.stored}, from a table of covariates by {' and '.join(self.keys)}."


def list_covariates(connection: Connection, corpus: str | None = None) -> list[Covariate]:
    """Of one corpus or of all. A column that is text in one of its files is text."""
    query = """
        SELECT corpus, min(name) AS name, min(joined_by) AS keys,
            if(min(kind) = max(kind), min(kind), 'text') AS kind
        FROM covariate_columns WHERE coalesce(corpus = ?, true)
        GROUP BY corpus, lower(name) ORDER BY corpus, min((source, position))
    """
    if not (rows := records(connection, query, [corpus])):
        return []
    query = "SELECT name FROM features UNION ALL SELECT name FROM reading_columns WHERE role <> ?"
    others = [name for (name,) in connection.execute(query, ["covariate"]).fetchall()]
    taken = {*map(str.lower, [*others, *column_types(connection, "tokens")])}
    taken |= {*KEY_LEVELS, *COMMON_MEASURES, *READING_KEYS, "words"}
    found = []
    for row in rows:
        each = Covariate(row["corpus"], row["name"], row["name"], tuple(row["keys"]), row["kind"])
        # A reader's share of right answers must not pass for a trial's mark.
        is_taken = each.name.lower() in taken | (set() if each.level == TRIAL else _OF_TRIALS)
        found.append(replace(each, name=f"source_{each.name}") if is_taken else each)
    return found


def with_covariates(rows: str, has: Collection[str], covariates: Sequence[Covariate]) -> str:
    """A relation of one corpus, which `has` those columns, with more. A text stands for an item."""
    for keys in dict.fromkeys(covariate.keys for covariate in covariates):
        own = [covariate for covariate in covariates if covariate.keys == keys]
        matches = (
            f"rows.{key if key in has else 'text_id'}::VARCHAR = given.key{number}"
            if key in has or key == "item"
            else "false"
            for number, key in enumerate(keys, 1)
        )
        columns = (
            f"{f'coalesce({value}, false)' if each.kind == 'list' else value} "
            f"AS {identifier(each.name)}"
            for each, value in ((each, f"given.value{n}") for n, each in enumerate(own))
        )
        rows = f"""(
            SELECT rows.*, {", ".join(columns)} FROM {rows} AS rows
            LEFT JOIN ({_side_by_side(own)}) AS given ON {" AND ".join(matches)}
        )"""
    return rows


def _side_by_side(covariates: Sequence[Covariate]) -> str:
    """A row for each key. A stored view can't hold a PIVOT."""
    keys = (f"key[{n}] AS key{n}" for n in range(1, len(covariates[0].keys) + 1))
    names = [literal(covariate.stored.lower()) for covariate in covariates]
    values = (
        f"(min(value) FILTER (lower(name) = {name}))::{covariate.sql_type} AS value{number}"
        for number, (name, covariate) in enumerate(zip(names, covariates, strict=True))
    )
    return f"""
        SELECT {", ".join([*keys, *values])} FROM covariate_values
        WHERE corpus = {literal(covariates[0].corpus)} AND lower(name) IN ({", ".join(names)})
        GROUP BY ALL
    """


def note_definitions(connection: Connection, corpus: str) -> None:
    """Let whatever was computed from a covariate know when its values change."""
    step = f"covariates of {corpus}"
    connection.execute("DELETE FROM feature_definitions WHERE step = ?", [step])
    query = """
        SELECT lower(name), list((key, value) ORDER BY key) FROM covariate_values
        WHERE corpus = ? GROUP BY 1
    """
    values = dict(connection.execute(query, [corpus]).fetchall())
    for each in list_covariates(connection, corpus):
        meaning = f"by {','.join(each.keys)}: {digest(values.get(each.stored.lower()))[:12]}"
        row = [corpus, each.name, meaning, step]
        connection.execute("INSERT INTO feature_definitions VALUES (?, ?, ?, ?)", row)
