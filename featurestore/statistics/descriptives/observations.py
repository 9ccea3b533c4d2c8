"""The observations that `describe` averages: the rows of a table or a corpus, or their regions."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from featurestore.options import Db
from featurestore.progress import note
from featurestore.readers.table import Table
from featurestore.statistics.descriptives.regions import WORDS, combined, first_rows, labels
from featurestore.statistics.descriptives.request import Describing
from featurestore.statistics.formula.factors import Factor
from featurestore.statistics.formula.syntax import Name, Node
from featurestore.statistics.formula.values import columns_in
from featurestore.statistics.sources.filters import names_in
from featurestore.statistics.sources.sample import Dataset
from featurestore.statistics.sources.store_source import StoreRows, store_source
from featurestore.statistics.sources.table_source import table_source
from featurestore.store.base.connection import Connection, column_types
from featurestore.store.reading import read
from featurestore.store.tables.observations import columns_by_corpus

TEXT, REGION = Name("text_id"), Name("region")


@dataclass(frozen=True)
class Observations:
    source: Dataset
    combined: str | None  # sum or mean, if a row stands for several words
    example: Sequence[Node]  # what tells one item, and then one text, from another
    place: Node | None = None  # orders the regions; without it, they come as the rows do


def table_observations(request: Describing, table: Table) -> Observations:
    """Each row is one, unless `sum_by` says which belong together."""
    if not request.trial and any("region" in name.lower() for name in request.factors):
        note(
            "Each row of the table is one observation. If a region has a row for each word, sum "
            "them by naming the columns of a trial, as in --sum-by subject,item."
        )
    spelt = {name.lower(): name for name in table.columns}
    word, item = spelt.get("word"), spelt.get("item")
    names = list(dict.fromkeys([*request.columns(), *filter(None, [word, item])]))
    computed = [request.response, *(node for node in request.groups if not isinstance(node, Name))]
    categorical = set(names).difference(*map(columns_in, computed))
    source = table_source(table, names, categorical, request.where)
    no_words = Factor(np.full(source.rows, -1), ())
    source.columns[WORDS.name] = source.columns[word] if word else no_words
    if request.trial:
        measures = columns_in(request.response)
        source = combined(source, labels(source, request.groups), measures, measures)
    return Observations(source, "sum" if request.trial else None, [Name(item)] if item else [])


def store_observations(request: Describing, corpus: str, db: Db) -> tuple[Observations, StoreRows]:
    """A region is one wherever the request names regions. Else each word is."""
    measures = columns_in(request.response)
    with read(db) as connection:
        of_readers, additive = _reading_columns(connection, corpus), _additive(connection, corpus)
        of_words = set(map(str.lower, column_types(connection, "token_features")))
    # A word's surprisal counts once, however many read the word.
    by_reader = any(name.lower() not in of_words for name in measures)
    trial = [Name("reader"), Name("trial")] if by_reader and of_readers else []
    example = [Name("item"), TEXT] if "item" in of_readers | of_words else [TEXT]
    by_region = request.names_region and not (request.per_word or request.trial)
    extra = [*trial, *example, *([REGION] if by_region else [])]
    names = [*request.columns(), "token_id", "word_no", "word", *(node.name for node in extra)]

    def rows_where(where: str | None, excluded: bool) -> StoreRows:
        found = store_source(
            list(dict.fromkeys(names)),
            corpus=corpus,
            db=db,
            where=where,
            excluded=excluded,
            response=list(measures) if trial and not (request.trial or by_region) else (),
        )
        found.source.columns[WORDS.name] = found.source.columns["word"]
        if by_reader:
            return found
        return replace(found, source=first_rows(found.source, [Name("token_id"), *request.groups]))

    rows = rows_where(request.where, excluded=False)
    source, how = rows.source, None
    if request.trial or by_region:
        keys = request.groups if request.trial else [*trial, TEXT, REGION, *request.groups]
        # `--where` chooses the words of a sum, but a condition on the measure is an exclusion.
        trims = {name.lower() for name in measures} & set(names_in((request.where or "").lower()))
        every = rows_where(None if trims else request.where, excluded=True).source
        alike = [node for node in keys if node not in (*trial, request.unit)] if by_region else keys
        sizes = _sizes(labels(every, keys), labels(source, alike))
        summed = [name for name in measures if request.trial or name.lower() in additive]
        if (sizes > 1).any():
            source = combined(source, labels(source, keys), measures, summed, sizes)
            how = "sum" if summed else "mean"
    return Observations(source, how, example, Name("word_no")), rows


def _reading_columns(connection: Connection, corpus: str) -> set[str]:
    return {column.name.lower() for column in columns_by_corpus(connection).get(corpus, [])}


def _additive(connection: Connection, corpus: str) -> set[str]:
    """The columns that a region sums: times, counts, and features such as length and surprisal."""
    query = """
        SELECT lower(name) FROM features WHERE additive
        UNION SELECT lower(name) FROM reading_columns WHERE corpus = ? AND unit IN ('ms', 'count')
    """
    return {name for (name,) in connection.execute(query, [corpus]).fetchall()}


def _sizes(every: pl.DataFrame, rows: pl.DataFrame) -> pl.Series:
    """For each of `rows`, the most words that any group with its labels has."""
    size = " size"
    most = every.group_by(every.columns).len(size).group_by(rows.columns).agg(pl.col(size).max())
    joined = rows.join(most, rows.columns, "left", nulls_equal=True, maintain_order="left")
    return joined[size]
