"""Where a model's rows come from, a table or a corpus, and the run that a corpus keeps."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any

from featurestore.errors import FeaturestoreError
from featurestore.options import OnCorpus, Option, PathLike
from featurestore.statistics.sources.sample import Dataset

if TYPE_CHECKING:
    from featurestore.readers.table import Table
    from featurestore.statistics.comparisons.request import Request
    from featurestore.statistics.sources.store_source import StoreRows

_TABLE_OPTIONS = ("encoding", "delimiter", "decimal", "sheet", "header", "multiline", "trim")


@dataclass(frozen=True, kw_only=True)
class Origin(OnCorpus):
    name: Annotated[str | None, Option("The name of the stored run.")] = None
    table: Annotated[
        PathLike | None, Option("Read this table, with its own column names, and no store.")
    ] = None
    encoding: Annotated[str | None, Option("Of --table, if not detected.")] = None
    delimiter: Annotated[str | None, Option("Of --table, if not detected.")] = None
    decimal: Annotated[str | None, Option("Of --table: point or comma.")] = None
    sheet: Annotated[str | None, Option("The sheet or data frame of --table.")] = None
    # In Python only, as `read_table` takes them.
    header: bool | str | Sequence[str] | None = None
    multiline: bool | None = None
    trim: bool | None = None

    # A table and a store each have slow imports that the other doesn't need.

    def cells(self, table: PathLike) -> "Table":
        """Read the table, unless an option for a store came with it."""
        from featurestore.readers.tables import read_table

        if self.corpus or self.name:
            raise _for_a_store("--corpus" if self.corpus else "--name")
        return read_table(table, **self._table_options())

    def _table_options(self) -> dict[str, Any]:
        return {key: value for key in _TABLE_OPTIONS if (value := getattr(self, key)) is not None}

    def corpus_for(self, kind: str) -> str:
        """The corpus, if the options suit a store and leave room for a run of this kind."""
        from featurestore.statistics.sources.word_values import check_run_name
        from featurestore.store.reading import read
        from featurestore.store.tables.corpora import get_corpus

        if given := list(self._table_options()):
            raise FeaturestoreError(f'"{given[0]}" is no option of {kind}, unless with --table.')
        with read(self.db) as connection:
            check_run_name(connection, self.name, kind)
            return get_corpus(connection, self.corpus).corpus

    def keep(
        self,
        kind: str,
        rows: "StoreRows",
        settings: Mapping[str, Any],
        results: dict[str, Any],
        tables: Mapping[str, Any],
    ) -> None:
        """Store the run of a corpus, and name it in `results`. Unnamed, a rerun replaces itself."""
        from featurestore.statistics.sources.word_values import keep_run
        from featurestore.store.base.files import digest
        from featurestore.store.results import Run
        from featurestore.store.tables.steps import as_json, versions_of

        corpus = rows.corpus.corpus
        name = self.name or f"{kind}-{digest(as_json([corpus, settings]))[:6]}"
        results |= {"run": name, "corpus": corpus, "simulated": rows.corpus.simulated}
        versions = versions_of(["numpy", "scipy"])
        keep_run(self.db, Run(name, kind, corpus, settings, results, rows.inputs, versions, tables))


def _for_a_store(flag: str) -> FeaturestoreError:
    return FeaturestoreError(f"{flag} is for a store, and --table needs none. Leave one out.")


class Rows:
    """The columns that a request reads, for a run of some kind."""

    def __init__(self, request: "Request", origin: Origin, kind: str) -> None:
        self._origin, self._kind = origin, kind
        self._stored: StoreRows | None = None
        if origin.table is None:
            self._stored = self._from_store(request)
            self.source = self._stored.source
        else:
            self.source = self._from_table(request, origin.table)

    def _from_table(self, request: "Request", table: PathLike) -> Dataset:
        from featurestore.statistics.sources.table_source import table_source

        if request.across_sentences:
            raise _for_a_store("--across-sentences")
        cells = self._origin.cells(table)
        if request.folds and request.fold_by == "text_id" and "text_id" not in cells.columns:
            raise FeaturestoreError(
                f'--folds holds out whole texts, and {table} has no column "text_id". '
                "Name the column of its texts with --fold-by, or give --fold-by rows."
            )
        return table_source(cells, request.columns(), request.categorical(), request.where)

    def _from_store(self, request: "Request") -> "StoreRows":
        from featurestore.statistics.formula.values import columns_in
        from featurestore.statistics.sources.store_source import store_source

        return store_source(
            request.columns(),
            corpus=self._origin.corpus_for(self._kind),
            db=self._origin.db,
            where=request.where,
            across_sentences=request.across_sentences,
            response=list(columns_in(request.formulas[0].response)),
        )

    def keep(
        self, settings: Mapping[str, Any], results: dict[str, Any], tables: Mapping[str, Any]
    ) -> None:
        """Store the run, if the rows are a corpus's."""
        if self._stored is not None:
            self._origin.keep(self._kind, self._stored, settings, results, tables)
