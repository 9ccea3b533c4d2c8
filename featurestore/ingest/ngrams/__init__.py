"""Counting n-grams: text becomes word ids, ids become partitions, and DuckDB counts each."""

from featurestore.ingest.ngrams.ingestion import ingest_ngrams

__all__ = ["ingest_ngrams"]
