"""Per-word features for the study of reading, in one DuckDB file.

`open` reads a store, and each command is one function here. They are imported on first use, so
that `import featurestore` stays quick.
"""

import importlib
from typing import TYPE_CHECKING, Any

from featurestore.errors import FeaturestoreError, StoreLockedError

if TYPE_CHECKING:
    from featurestore.store.handle import Store
    from featurestore.store.location import Db

__version__ = "0.1.0"

_MODULES = {
    "Store": "store.handle",
    "Column": "predictors.base",
    "Predictor": "predictors.base",
    "run_predictor": "predictors.base",
    "build": "pipeline.build",
    "list_datasets": "datasets.manifest",
    "ingest_text": "ingest.texts",
    "ingest_readings": "ingest.readings",
    "ingest_cloze": "ingest.cloze",
    "ingest_norms": "ingest.norms",
    "ingest_ngrams": "ingest.ngrams",
    "exclude": "ingest.exclusions",
    "set_counts": "ingest.frequency",
    "score_ngram": "predictors.ngram",
    "score_embedding": "predictors.embeddings",
    "score_lm": "predictors.transformer",
    "score_encoder": "predictors.encoder",
    "score_plugin": "predictors.plugins",
    "export_arpa": "predictors.ngram",
    "annotate_stanza": "predictors.stanza",
    "annotate_incremental": "predictors.parser",
    "annotate_conllu": "predictors.conllu",
    "train_parser": "predictors.parser",
    "evaluate_parser": "predictors.parser",
    "define_set": "store.sets",
    "list_features": "store.listing",
    "query": "store.query",
    "train": "training.train",
    "predict": "training.predict",
    "compare": "statistics.compare",
    "run_study": "statistics.study",
    "agreement": "statistics.agreement",
    "sweep": "statistics.sweep",
    "write_report": "report.page",
    "export": "pipeline.export",
    "import_package": "ingest.package.reading",
    "check": "store.checking",
    "remove": "store.removal",
}

__all__ = ["FeaturestoreError", "StoreLockedError", "open", *_MODULES]


def open(path: "Db" = None, *, allow_files: bool = False) -> "Store":
    """Open a store for reading: `path`, else FEATURESTORE_DB, else featurestore.duckdb."""
    from featurestore.store.handle import Store

    return Store(path, allow_files=allow_files)


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'featurestore' has no attribute {name!r}")
    return getattr(importlib.import_module(f"featurestore.{_MODULES[name]}"), name)


def __dir__() -> list[str]:
    return sorted(__all__)
