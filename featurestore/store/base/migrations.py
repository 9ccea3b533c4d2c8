"""Format versions. Folder N of `sql/schema` takes a store from version N − 1 to N.

A released folder never changes: a change to the schema is a new folder.
"""

from pathlib import Path

import duckdb

from featurestore.store.base.location import packaged


def _migrations() -> dict[int, Path]:
    folders = (packaged("sql") / "schema").iterdir()
    return {int(folder.name): folder for folder in sorted(folders) if folder.name.isdigit()}


def latest_version() -> int:
    """The format version that this release writes."""
    return max(_migrations())


def stored_version(connection: duckdb.DuckDBPyConnection) -> int | None:
    """The file's format version, or None if it is some other database."""
    try:
        rows = connection.execute("SELECT format_version FROM main.store_info").fetchall()
        return int(rows[0][0])
    except (duckdb.CatalogException, duckdb.BinderException, IndexError, TypeError, ValueError):
        return None


def migrate(connection: duckdb.DuckDBPyConnection, version: int) -> None:
    """Run the migrations after `version`, in the caller's transaction."""
    for number, folder in _migrations().items():
        if number > version:
            for file in sorted(folder.glob("*.sql")):
                connection.execute(file.read_text(encoding="utf-8"))
            connection.execute("UPDATE store_info SET format_version = ?", [number])
