"""Per-word features for the study of reading, in one DuckDB file."""

__version__ = "0.1.0"
