"""The one way to read a store. One that is older, or was edited in SQL, is brought up to date."""

import atexit
import os
import shutil
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

from featurestore.errors import FeaturestoreError, StoreLockedError
from featurestore.options import Db
from featurestore.progress import note, warn
from featurestore.store.base import last_inspection, migrations
from featurestore.store.base.connection import Connection, checked_version, connect, exists
from featurestore.store.base.location import beside, store_path
from featurestore.store.tables.corpora import Corpus, get_corpus
from featurestore.store.views import word_values
from featurestore.store.views.feature_sources import all_features
from featurestore.store.writing import write


@contextmanager
def read(
    db: Db,
    *,
    allow: Sequence[Path] | bool = (),
    settings: Mapping[str, Any] | None = None,
    upgrade: bool = True,
) -> Iterator[Connection]:
    """A read-only connection. It keeps writers out, so leave the block before computing."""
    path = store_path(db)
    if not exists(path):
        raise FeaturestoreError(
            f"There is no store at {path}. Make one with `featurestore build`, "
            "or name another file with --db."
        )
    with connect(path, read_only=True, allow=allow, settings=settings) as connection:
        version = checked_version(connection, path)
        is_older = version < migrations.latest_version()
        if not upgrade or not (is_older or _was_edited(connection, path)):
            yield connection
            return

    is_written = False
    if os.access(path, os.W_OK):
        excused = [StoreLockedError] if is_older else []
        with suppress(*excused), write(path, records_only=True, wait=not is_older):
            is_written = True
    elif not is_older:
        warn(
            f"{path} seems to have been edited in a DuckDB client. It is read-only, so its "
            "features are those from before. Work on a copy that you can write to."
        )
    if is_older and not is_written:
        path = _upgraded_copy(path, path.stat().st_mtime_ns)
    with read(path, allow=allow, settings=settings, upgrade=False) as connection:
        yield connection


@cache
def _upgraded_copy(path: Path, changed_at: int) -> Path:
    """For an older store that can't be written. The copy lasts as long as this program."""
    note(f"{path.name} has an earlier format and can't be written now, so a copy of it is read.")
    folder = tempfile.mkdtemp(prefix="featurestore-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    for file in filter(Path.exists, (path, beside(path, "wal"))):
        shutil.copyfile(file, Path(folder, file.name))
    with write(copy := Path(folder, path.name), records_only=True):
        return copy


def _was_edited(connection: Connection, path: Path) -> bool:
    """Whether another program changed what the copied features come from."""
    if last_inspection.is_settled(path):
        return False
    try:
        if not word_values.is_current(connection, all_features(connection)):
            return True
        last_inspection.mark_settled(path)
    except word_values.BROKEN as error:
        word_values.warn_of_broken(error)
    return False


def find_corpus(db: Db, name: str | None) -> Corpus:
    """`get_corpus` for callers that hold no connection."""
    with read(db) as connection:
        return get_corpus(connection, name)
