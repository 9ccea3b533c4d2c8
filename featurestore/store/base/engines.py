"""Keeping DuckDB running between a command's connections, with the store attached only for each.

Starting DuckDB takes four times as long as opening the file. This is for the command line alone:
beside a program's own connection to the store, detaching would drop that connection's lock.
"""

import os
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from featurestore.store.base.quoting import identifier, literal

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

_idle: dict[Path, "DuckDBPyConnection"] = {}
_is_wanted = False


def keep_running() -> None:
    """Say that nothing else in this process connects to a store."""
    global _is_wanted
    _is_wanted = True


def can_attach(path: Path) -> bool:
    """Windows deletes no attached file, and the name `memory` is DuckDB's own."""
    return _is_wanted and os.name != "nt" and "memory" not in path.name.lower()


@contextmanager
def attached(
    path: Path, read_only: bool, config: Mapping[str, Any]
) -> Iterator["DuckDBPyConnection"]:
    """A connection that is closed off from all other files. After an error, DuckDB is stopped."""
    import duckdb  # `--help` does without it

    is_new = path not in _idle
    spill = {"temp_directory": f"{path}.tmp"}
    engine = duckdb.connect(config={**config, **spill}) if is_new else _idle.pop(path)
    try:
        engine.execute(f"ATTACH {literal(path)} (TYPE duckdb, READ_ONLY {read_only})")
        if is_new:  # the files that are attached by now stay allowed
            engine.execute("SET enable_external_access = false; SET lock_configuration = true")
        named = "SELECT database_name FROM system.main.duckdb_databases() WHERE path IS NOT NULL"
        [(name,)] = engine.execute(named).fetchall()
        with engine.cursor() as connection:
            yield connection.execute(f"USE {identifier(name)}")
        engine.execute(f"DETACH {identifier(name)}")
    except BaseException:
        engine.close()
        raise
    _idle[path] = engine
