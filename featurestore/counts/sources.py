"""Finding some counts, in the study's own store or in another."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from featurestore.errors import FeaturestoreError
from featurestore.options import Db
from featurestore.store.base.connection import Connection, scalar
from featurestore.store.base.files import digest
from featurestore.store.base.location import store_path
from featurestore.store.reading import read
from featurestore.store.tables.ngrams import CountsSource, get_source, split_counts
from featurestore.store.tables.steps import publish

SCAN_MEMORY, SCAN_THREADS = "2GB", 8


def scan_settings(db: Db) -> dict[str, Any]:
    """For reading a store's counts. Without a limit, DuckDB keeps in memory all that it scans."""
    path = store_path(db)
    folder = path.parent if os.access(path.parent, os.W_OK) else Path(tempfile.gettempdir())
    # Readers in two processes would overwrite each other's spilled rows in one folder.
    spill = folder / f"{path.name}.{digest([path, os.getpid()])[:8]}.tmp"
    threads = min(os.cpu_count() or 1, SCAN_THREADS)
    return {"memory_limit": SCAN_MEMORY, "threads": threads, "temp_directory": str(spill)}


@contextmanager
def open_counts(
    connection: Connection, counts: str | None, *, limited: bool = True
) -> Iterator[tuple[Connection, CountsSource]]:
    """A source and the connection that reads it: this one, unless `counts` names another store.

    Another store is read within `scan_settings`, if `limited`.
    """
    name, file = split_counts(counts)
    here = scalar(
        connection, "SELECT path FROM duckdb_databases() WHERE database_name = current_database()"
    )
    if file is None or (here and Path(here).resolve() == file):
        yield connection, get_source(connection, name)
        return
    if not file.is_file():
        raise FeaturestoreError(
            f"There is no store of counts at {file}. Check --counts, or make one with "
            f"`featurestore ingest ngrams SOURCE --db {file.name}`."
        )
    # Counts are kept alike in every format version, and their store may be a whole lab's.
    with read(file, settings=scan_settings(file) if limited else None, upgrade=False) as other:
        yield other, get_source(other, name)


def counts_digest(connection: Connection, counts: str | None) -> str:
    """A value that changes when the counts do, whichever store has them."""
    with open_counts(connection, counts) as (holder, source):
        query = "SELECT digest FROM resources WHERE name = ?"
        return str(scalar(holder, query, [f"counts:{source.source}"]))


def link_counts(connection: Connection, counts: str) -> str:
    """The full name of some counts. Those of another store become a resource of this one."""
    with open_counts(connection, counts) as (holder, source):
        if holder is connection:
            return source.source
        name = f"{source.source}@{split_counts(counts)[1]}"
        publish(connection, f"counts:{name}", counts_digest(holder, source.source))
    return name
