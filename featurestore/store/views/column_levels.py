"""Finding the level of each column that came with the readings, from how its values repeat."""

from collections.abc import Sequence

from featurestore.store.base.connection import Connection
from featurestore.store.base.quoting import identifier
from featurestore.store.tables.levels import LEVELS, TRIAL, Level, keys_of
from featurestore.store.tables.observations import MEASURES, RowColumn
from featurestore.store.views.corpus_rows import CorpusRows

# Each level is tried for the columns that have the one before it, or else have no other.
_TRIED_AFTER = {
    "trial": "reading",
    "reader": "trial",
    "text": "trial",
    "item": "text",
    "region reading": "reading",
    "region": "region reading",
    "word": "reading",
}
_SAMPLE_ROWS = 20_000


def settle_levels(connection: Connection) -> None:
    """For each corpus whose rows have changed. A write marks that by leaving a level NULL."""
    query = "SELECT DISTINCT corpus FROM reading_columns WHERE level IS NULL ORDER BY 1"
    for (corpus,) in connection.execute(query).fetchall():
        rows = CorpusRows(connection, corpus)
        levels = dict.fromkeys(rows.own, "reading")
        for name, before in _TRIED_AFTER.items():
            level = LEVELS[name]
            tried = [c for c in rows.own if levels[c] == before and _may_have(c, level)]
            if set(keys_of(level)) & {"item", "region"} <= rows.columns.keys():
                levels |= dict.fromkeys(_steady(rows, level, tried), name)
        connection.execute(
            "UPDATE reading_columns SET level = ?[list_position(?, name)] WHERE corpus = ?",
            [list(levels.values()), [column.stored for column in levels], corpus],
        )


def _may_have(column: RowColumn, level: Level) -> bool:
    """A time is a word's, whatever its values. Any other measure, such as a rating, a trial's."""
    name = column.name.lower()
    if column.is_measured:
        return level == TRIAL and column.role == "measure" and name not in MEASURES
    if name in ("correct", "rating", "trial_no"):
        return level == TRIAL
    if name == "region":
        return level.name.startswith("region")
    return name not in ("item", "condition") or level.name != "reader"


def _steady(rows: CorpusRows, level: Level, columns: Sequence[RowColumn]) -> Sequence[RowColumn]:
    """Those with one value, or none, for each of the level's keys. Most fail on a sample."""
    keys = ", ".join(keys_of(level))
    every = rows.on_texts(raw=True)
    # Files come a reader at a time, so the first rows show little of how readers differ.
    some = f"LIMIT {_SAMPLE_ROWS}" if level.by_reader else "WHERE token_id % 100 = 0"
    for scope in (some, ""):
        if not columns:
            break
        names = (identifier(column.name) for column in columns)
        tests = ", ".join(f"min({name}) <> max({name}) AS c{n}" for n, name in enumerate(names))
        groups = f"SELECT {tests} FROM (FROM {every} {scope}) GROUP BY {keys}"
        [differ] = rows.connection.execute(f"SELECT bool_or(COLUMNS(*)) FROM ({groups})").fetchall()
        columns = [column for column, varies in zip(columns, differ, strict=True) if not varies]
    return columns
