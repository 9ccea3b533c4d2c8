"""From any released format to the present one."""

from featurestore.store.base import migrations
from featurestore.store.base.connection import Connection
from featurestore.store.upgrades.runs import upgrade_runs
from featurestore.store.upgrades.spelling import upgrade_spelling


def upgrade(connection: Connection, version: int) -> None:
    """In the caller's transaction. All the SQL runs first, as the code needs today's tables."""
    migrations.migrate(connection, version)
    if version == 1:
        upgrade_spelling(connection)
    if version < 4:
        upgrade_runs(connection)
