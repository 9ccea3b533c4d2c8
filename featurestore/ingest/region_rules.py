"""Exclusion rules on regions whose measures come from fixations.

Such a region's gaze is no sum of its words' gazes, so a bound on gaze tests the region's own.
"""

from collections.abc import Collection

from featurestore.ingest.exclusion_rules import names_in_rule
from featurestore.store.base.quoting import literal
from featurestore.store.tables.defined_columns import with_defined
from featurestore.store.tables.levels import Extent
from featurestore.store.tables.observations import RowColumn
from featurestore.store.views.corpus_rows import CorpusRows
from featurestore.store.views.grouping import measured_anew, regions_of, same_region

_KEYS = ("corpus", "text_id", "reader", "trial")


def _columns(rows: CorpusRows, anew: Collection[str]) -> list[RowColumn]:
    return [c for c in rows.columns.values() if c.name in anew or c.level.extent >= Extent.REGION]


def tests_regions(rule: str, rows: CorpusRows) -> bool:
    """Whether it names a measure that regions have of their own, and nothing that they lack."""
    if not (anew := measured_anew(rows)):
        return False
    names = names_in_rule(rule, rows)
    known = {*_KEYS, *(column.name.lower() for column in _columns(rows, anew))}
    return names <= known and not names.isdisjoint(anew)


def region_scope(rows: CorpusRows, trial: str) -> str:
    """As `rule_scope`, with a row a region, under the `row_key` of its first row.

    What `region_exclusions` has so far is taken out.
    """
    words = rows.on_texts("rowid AS row_key", "source", raw=True)
    regions = regions_of(rows, words, _columns(rows, measured_anew(rows)))
    scope = f"""(
        SELECT * REPLACE ({trial} AS trial), excluded_by AS row_excluded_by FROM (
            SELECT regions.*, firsts.row_key, firsts.source FROM {regions} AS regions JOIN (
                SELECT reader, trial, text_id, region, min(row_key) AS row_key,
                    min(source) AS source
                FROM {words} GROUP BY ALL
            ) AS firsts ON {same_region("firsts")}
        )
    )"""
    return with_defined(rows.connection, scope, rows.defined)


def put_region_marks(rows: CorpusRows, marks: str) -> None:
    """`marks` has a `row_key` in a region and the `position` of a rule that takes from it."""
    corpus = literal(rows.corpus)
    rows.connection.execute(f"""
        INSERT INTO region_exclusions
        SELECT {corpus}, rows.reader, rows.trial, rows.text_id, rows.region, rules.blanks,
            arg_min(rules.rule, rules.position)
        FROM {marks} AS marks
        JOIN (FROM exclusions WHERE corpus = {corpus}) AS rules USING (position)
        JOIN {rows.on_texts("rowid AS row_key", raw=True)} AS rows USING (row_key)
        WHERE rows.region NOTNULL GROUP BY ALL
    """)
