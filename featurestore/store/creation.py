"""Making a new store."""

import os
import uuid
from pathlib import Path

from featurestore.store.base import last_inspection, migrations
from featurestore.store.base.connection import connect, exists
from featurestore.store.base.location import beside
from featurestore.store.views.regeneration import regenerate


def create(path: Path) -> None:
    """Make the store under another name, so that nobody ever finds half of one."""
    path.parent.mkdir(parents=True, exist_ok=True)
    fresh = beside(path, f"{uuid.uuid4().hex[:8]}.new")
    try:
        with connect(fresh, read_only=False) as connection:
            connection.begin()
            migrations.migrate(connection, 0)
            regenerate(connection)
            connection.commit()
            connection.execute("CHECKPOINT")
        if not exists(path):
            beside(path, "wal").unlink(missing_ok=True)  # the log of a store that was deleted
        try:
            os.link(fresh, path)  # unlike a rename, never overwrites a store made meanwhile
        except OSError:
            if exists(path):
                return
            fresh.replace(path)
        fresh.unlink(missing_ok=True)
        last_inspection.mark_settled(path)
    finally:
        fresh.unlink(missing_ok=True)
        beside(fresh, "wal").unlink(missing_ok=True)
