"""The DuckDB file: locks, migrations, views and provenance."""
