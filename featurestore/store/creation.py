"""Making a new store."""

import os
import shutil
import uuid
from contextlib import suppress
from pathlib import Path

import duckdb

from featurestore import __version__
from featurestore.store.base import migrations, vetting
from featurestore.store.base.connection import connect, exists
from featurestore.store.base.files import checksum, digest, replacing, sha256_of
from featurestore.store.base.location import beside, cache_folder, packaged
from featurestore.store.views.regeneration import regenerate


def create(path: Path) -> None:
    """Make the store under another name, so that nobody ever finds half of one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    fresh = beside(path, f"{uuid.uuid4().hex[:8]}.new")
    try:
        _make_empty(fresh)
        if not exists(path):
            beside(path, "wal").unlink(missing_ok=True)  # the log of a store that was deleted
        try:
            os.link(fresh, path)  # unlike a rename, never overwrites a store made meanwhile
        except OSError:
            if exists(path):
                return
            fresh.replace(path)
        fresh.unlink(missing_ok=True)
        vetting.mark_settled(path)
    finally:
        fresh.unlink(missing_ok=True)
        beside(fresh, "wal").unlink(missing_ok=True)


def _make_empty(path: Path) -> None:
    """Every new store is the same, so the cache keeps one to copy, named by its checksum."""
    sources = [checksum(packaged("sql")), __version__, duckdb.__version__]
    folder = cache_folder("empty-stores", digest(sources)[:16])
    with suppress(OSError):
        for kept in folder.glob("[!.]*"):
            if sha256_of(kept) == kept.name:
                shutil.copyfile(kept, path)
                return
    path.unlink(missing_ok=True)
    with connect(path, read_only=False) as connection:
        connection.begin()
        migrations.migrate(connection, 0)
        regenerate(connection)
        connection.commit()
        connection.execute("CHECKPOINT")
    with suppress(OSError), replacing(folder / sha256_of(path)) as temporary:
        shutil.copyfile(path, temporary)
