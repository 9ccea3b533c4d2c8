"""Where each column of `token_features` comes from: a file of `sql/features`, or a producer."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from featurestore.store.base.columns import Column
from featurestore.store.base.connection import Connection, records
from featurestore.store.base.quoting import identifier
from featurestore.store.base.sql_files import view_files
from featurestore.store.tables.stored_features import relation_name

# The features that ablations and listings show first, as the TALEP paper orders them.
_FIRST = ("length", "prefix", "suffix", "form", "eos", "word_id", "sent_id", "text_id")
_FIRST_GROUPS = ("raw", "frequencies", "linguistic", "complexity")


@dataclass(frozen=True)
class FeatureSource:
    """A relation with at most one row for each `token_id`."""

    relation: str
    origin: str
    step: str
    is_copied: bool
    norms: str | None = None  # the name of the norms by word type, if it is a view of such


@dataclass(frozen=True)
class Feature:
    """A column, as its first source describes it. Each corpus can have a source of its own."""

    column: Column
    sources: list[FeatureSource] = field(default_factory=list)

    @property
    def is_copied(self) -> bool:
        """Whether it is read from `word_values`. Vectors are too large to keep twice."""
        return self.sources[0].is_copied and self.column.kind != "vector"

    def selected(self, relations: Sequence[str]) -> str:
        """Its place in a SELECT on `joins(relations)`."""
        name = identifier(self.column.name)
        values = [f"s{relations.index(source.relation)}.{name}" for source in self.sources]
        value = values[0] if len(values) == 1 else f"coalesce({', '.join(values)})"
        return f"{value} AS {name}"


def joins(words: str, relations: Sequence[str], only: str = "") -> str:
    """A FROM clause: `words`, with the relations beside it as s0, s1 and so on, `only` on some."""
    beside = (
        f"LEFT JOIN {relation} AS s{number} ON s{number}.token_id = {words}.token_id{only}"
        for number, relation in enumerate(relations)
    )
    return " ".join([words, *beside])


def all_features(connection: Connection) -> list[Feature]:
    """Every feature but those of users' sets, in the order of the catalogue."""
    given = [
        (column, FeatureSource(file.view, "built-in", file.path, file.is_copied))
        for file in view_files("features")
        for column in file.columns
    ]
    fields = ("name", "kind", "unit", "feature_group", "description", "span", "additive")
    for row in records(connection, "FROM stored_features ORDER BY producer, corpus, position"):
        relation = relation_name(row["corpus"], row["producer"])
        norms = None if row["corpus"] else row["producer"]
        source = FeatureSource(relation, "stored", row["step"], True, norms)
        given.append((Column(*(row[name] for name in fields)), source))
    found: dict[str, Feature] = {}
    for column, source in given:
        found.setdefault(column.name.lower(), Feature(column)).sources.append(source)
    features = [found[name] for name in dict.fromkeys([*_FIRST, *found])]
    groups = dict.fromkeys([*_FIRST_GROUPS, *(feature.column.group for feature in features)])
    places = {group: place for place, group in enumerate(groups)}
    return sorted(features, key=lambda feature: places[feature.column.group])
