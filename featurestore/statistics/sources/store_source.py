"""The columns of a corpus in the store: features, measures, and their neighbours' values."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import duckdb
import numpy as np

from featurestore import limits
from featurestore.errors import FeaturestoreError, suggestion
from featurestore.options import Db
from featurestore.progress import warn
from featurestore.statistics.sources import filters
from featurestore.statistics.sources.arrow_columns import floats, to_column
from featurestore.statistics.sources.sample import SKIP_FLAGS, Dataset
from featurestore.store.base.columns import KEYS, split_windowed
from featurestore.store.base.connection import Connection, arrow, column_types
from featurestore.store.base.quoting import identifier, literal
from featurestore.store.reading import read
from featurestore.store.selection import select_features
from featurestore.store.tables import observations, steps
from featurestore.store.tables.corpora import Corpus, get_corpus
from featurestore.store.tables.definitions import definitions_on


@dataclass(frozen=True)
class StoreRows:
    source: Dataset
    corpus: Corpus
    inputs: dict[str, Any]  # what the columns meant, and the digests of the data


class _Names:
    """Which relation has each column, by its name in lower case."""

    def __init__(self, connection: Connection, corpus: str) -> None:
        self.corpus = corpus
        self.measures = list(observations.reading_columns(connection, corpus, "measure"))
        self.kept = observations.reading_columns(connection, corpus, "covariate")
        self.residuals = observations.reading_columns(connection, corpus, "residual")
        observed = (*self.measures, *self.kept, *self.residuals)
        self.observed = {name.lower(): name for name in observed}
        self.keys = {name: name for name in ("reader", "trial", "region_words") if self.measures}
        self.tokens = {name.lower(): name for name in column_types(connection, "tokens")}
        self.features = {name.lower(): name for name in column_types(connection, "token_features")}

    def locate(self, name: str) -> tuple[str, str, int] | None:
        """Where a column is, its stored name, and how many words on it is taken."""
        for stem, offset in ((name, 0), split_windowed(name)):
            key = stem.lower()
            if abs(offset) > limits.WINDOW_WORDS:
                raise FeaturestoreError(
                    f"{name} is too far off: the limit is {limits.WINDOW_WORDS} words either side."
                )
            if key in self.keys and not offset:
                return "readings", key, 0
            for place, names in (
                ("readings", self.observed),
                ("tokens", self.tokens),
                ("features", self.features),
            ):
                if key in names:
                    return place, names[key], offset
        return None

    def unknown(self, name: str) -> FeaturestoreError:
        if name.lower() in (*observations.COMMON_MEASURES, *observations.READING_KEYS):
            hint = f"Its measures are {', '.join(self.measures)}."
            if not self.measures:
                hint = "Add its readings with `featurestore ingest readings`."
        else:
            known = self.tokens | self.features | self.observed | self.keys
            hint = (
                f"{suggestion(name, known.values())} `featurestore features` lists them. "
                "A column that was given a role has the role's name, such as reader or text_id."
            )
        return FeaturestoreError(f'{self.corpus} has no column "{name}". {hint}')


def _shifted(value: str, offset: int, partition: str) -> str:
    """The value that many words on. A row may be missing, so this goes by number, not by row."""
    if not offset:
        return value
    bound = f"{abs(offset)} {'PRECEDING' if offset < 0 else 'FOLLOWING'}"
    frame = f"ORDER BY word_no RANGE BETWEEN {bound} AND {bound}"
    return f"first_value({value}) OVER (PARTITION BY {partition} {frame})"


def _words(
    connection: Connection, corpus: str, places: dict[str, tuple[str, str, int]], across: bool
) -> tuple[str, dict[str, str]]:
    """A relation with a row a word and the columns that words have, and their definitions."""
    scope = "text_id" if across else "text_id, sentence_no"
    features = list({stem: None for place, stem, _ in places.values() if place == "features"})
    relation, definitions = "tokens", {}
    if features:
        selection = select_features(connection, corpus, [f"{name}@0..0" for name in features])
        definitions = {term.name: term.definition for term in selection.terms}
        listed = ", ".join(map(identifier, features))
        relation += f" JOIN (SELECT token_id, {listed} FROM ({selection.query})) USING (token_id)"
    columns = {key: key for key in KEYS}
    for name, (place, stem, offset) in places.items():
        if place != "readings":
            # Regions sum a feature or average it by its name, so it keeps its stored spelling.
            value = _shifted(identifier(stem), offset, scope)
            columns[name] = f"{value} AS {identifier(name if offset else stem)}"
    query = f"SELECT {', '.join(columns.values())} FROM {relation} WHERE corpus = {literal(corpus)}"
    return f"({query})", definitions


def _readings(
    connection: Connection,
    corpus: str,
    words: str,
    places: dict[str, tuple[str, str, int]],
    across: bool,
) -> str:
    """The readings of those words, with a reader's own measures on the words around."""
    scope = "reader, trial, text_id" if across else "reader, trial, text_id, sentence_no"
    columns = ["*"]
    for name, (place, stem, offset) in places.items():
        if place == "readings" and offset:
            value = f"CASE WHEN excluded_by IS NULL THEN {identifier(stem)} END"
            columns.append(f"{_shifted(value, offset, scope)} AS {identifier(name)}")
    rows = observations.readings_query(connection, words, corpus, excluded=True)
    return f"(SELECT {', '.join(columns)} FROM ({rows}))"


def _warn_of_repeats(connection: Connection, rows: str, name: str) -> None:
    """An answer or a rating stands on every word of its trial, and is still one observation."""
    query = f"""
        SELECT count(*), sum(words), bool_and(alike) FROM (
            SELECT count(*) AS words, min({identifier(name)}) = max({identifier(name)}) AS alike
            FROM {rows} AND {identifier(name)} IS NOT NULL GROUP BY reader, trial, text_id
        )
    """
    [(trials, words, alike)] = connection.execute(query).fetchall()
    if alike and words > trials:
        warn(
            f"{name} has one value in each trial, so {trials:,} values count as {words:,} "
            "observations. Long sentences weigh more, and errors and p values can be far too "
            'small. Keep one row of each trial, as with --where "region = 1".'
        )


def store_source(
    names: Sequence[str],
    *,
    corpus: str | None,
    db: Db,
    where: str | None = None,
    across_sentences: bool = False,
    excluded: bool = False,
    response: Sequence[str] = (),
) -> StoreRows:
    """The named columns: a row a reading, or a row a word if none of them comes from a reader.

    With `excluded`, the rows that a rule excludes are kept. `response` is the columns of what is
    explained, if each row is to be one observation of it.
    """
    with read(db) as connection:
        found = get_corpus(connection, corpus)
        known = _Names(connection, found.corpus)
        places = {}
        for name in (*names, *filters.names_in(where or "")):
            if located := known.locate(name):
                places[name.lower()] = located
            elif name in names:
                raise known.unknown(name)
        rows, definitions = _words(connection, found.corpus, places, across_sentences)
        order, skipped, reason = "token_id", "NULL", "NULL"
        if by_reader := any(place == "readings" for place, _, _ in places.values()):
            rows = _readings(connection, found.corpus, rows, places, across_sentences)
            order = "token_id, reader, trial"
            reason = "NULL" if excluded else "'excluded by the rule ' || excluded_by"
            skipped = " OR ".join(f"{flag} = 1" for flag in SKIP_FLAGS)
        if where:
            test = filters.condition(where, places)
            reason = f"coalesce({reason}, CASE WHEN {test} THEN NULL ELSE '{filters.REASON}' END)"
        selected = [f'{identifier(name)} AS "#{index}"' for index, name in enumerate(names)]
        selected += [f'({skipped})::BOOLEAN AS "#skipped"', f'{reason}::VARCHAR AS "#reason"']
        try:
            table = arrow(connection, f"SELECT {', '.join(selected)} FROM {rows} ORDER BY {order}")
        except duckdb.Error as error:
            if where is None:
                raise
            raise filters.faulty(where, error) from None
        if by_reader and len(response) == 1 and response[0] in known.kept:
            _warn_of_repeats(connection, f"{rows} WHERE {reason} IS NULL", response[0])
        stems = {stem for _, stem, _ in places.values()}
        if residuals := stems & known.residuals.keys():
            defined = definitions_on(connection, found.corpus)
            definitions |= {name: defined[name.lower()]["definition"] for name in residuals}
        resources = (f"{kind}:{found.corpus}" for kind in steps.CORPUS_DATA)
        inputs = {"features": definitions, **steps.resource_digests(connection, resources)}

    reasons = table["#reason"].drop_null().value_counts().to_pylist()
    table = table.filter(table["#reason"].is_null())
    source = Dataset(
        {name: to_column(name, table[f"#{index}"]) for index, name in enumerate(names)},
        table.num_rows,
        {row["values"]: row["counts"] for row in reasons},
        np.equal(floats(table["#skipped"].combine_chunks()), 1) if by_reader else None,
    )
    return StoreRows(source, found, inputs)
