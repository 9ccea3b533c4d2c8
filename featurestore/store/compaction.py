"""Giving disk space back. DuckDB reuses freed blocks, but only a copy makes the file smaller."""

import shutil

import duckdb

from featurestore.errors import FeaturestoreError
from featurestore.options import Db
from featurestore.progress import note
from featurestore.store.base.connection import SETTINGS, connect, scalar
from featurestore.store.base.location import beside, store_path
from featurestore.store.base.quoting import identifier, literal
from featurestore.store.reading import read
from featurestore.store.views.changed_views import forget_views
from featurestore.store.writing import write


def compact(db: Db) -> None:
    """Copy the store beside itself, and put the copy in its place once it is whole."""
    path, folder = store_path(db), beside(db, "compacting")
    copy, before = folder / "copy.duckdb", path.stat().st_size
    with read(path):
        pass
    # The lock is held until the copy is in place, so that no write falls between the two.
    with connect(path, read_only=False, allow=[folder]) as connection:
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir()
        try:
            connection.execute(f"""
                CHECKPOINT;
                ATTACH {literal(copy)} AS compacted_copy
                    (STORAGE_VERSION {literal(SETTINGS["storage_compatibility_version"])});
                COPY FROM DATABASE {identifier(scalar(connection, "SELECT current_database()"))}
                    TO compacted_copy;
                CHECKPOINT compacted_copy;
                DETACH compacted_copy;
            """)
            with write(copy) as copied:
                forget_views(copied)  # a copy loses their comments
            shutil.copymode(path, copy)
            try:
                copy.replace(path)
            except PermissionError:  # Windows replaces no open file
                connection.close()
                copy.replace(path)
        except duckdb.Error as error:
            raise FeaturestoreError(
                f"{path} could not be compacted, and is as it was: {error}\n"
                "Compacting needs room for a second copy."
            ) from error
        finally:
            shutil.rmtree(folder, ignore_errors=True)
    note(f"{path.name} went from {before / 1e6:,.1f} MB to {path.stat().st_size / 1e6:,.1f} MB.")
