"""Finished results that wait beside the store until a writer takes them in.

Each is a zip file of JSON, Parquet and raw bytes in `<store>.pending/`.
"""

import json
import time
import uuid
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from featurestore.errors import FeaturestoreError
from featurestore.options import Db
from featurestore.store.base.columns import Column
from featurestore.store.base.connection import Connection
from featurestore.store.base.files import replacing
from featurestore.store.base.location import beside
from featurestore.store.tables import steps
from featurestore.store.tables.run_rows import Run, put_run
from featurestore.store.tables.stored_features import put_features

HEADER = "result.json"


def park(db: Db, header: Mapping[str, Any], files: Mapping[str, bytes]) -> Path:
    """Save a result where neither a lock nor a crash can lose it."""
    kind = "run" if "run" in header else "features"
    path = beside(db, "pending") / f"{time.time_ns()}-{uuid.uuid4().hex[:8]}-{kind}.zip"
    with replacing(path) as temporary, zipfile.ZipFile(temporary, "w") as archive:
        archive.writestr(HEADER, steps.as_json(header))
        for name, content in files.items():
            archive.writestr(f"files/{name}", content)
    return path


def waiting(db: Db) -> list[Path]:
    """The results not yet in the store, oldest first."""
    return sorted(beside(db, "pending").glob("[0-9]*.zip"))


def is_run(path: Path) -> bool:
    """Whether a waiting result is known to be a run, which no view reads."""
    return path.stem.endswith("-run")


def notice(db: Db) -> list[str]:
    """A sentence for the user, if any results are waiting."""
    count = len(waiting(db))
    message = f"{count} result(s) wait in {beside(db, 'pending')} for the next write."
    return [message] if count else []


def discard(path: Path) -> None:
    """Forget a result that is now in the store."""
    path.unlink(missing_ok=True)
    with suppress(OSError):
        path.parent.rmdir()


def apply(connection: Connection, path: Path) -> None:
    """Write a parked result. Doing so twice is the same as once."""
    try:
        with zipfile.ZipFile(path) as archive:
            header = json.loads(archive.read(HEADER))
            names = (name for name in archive.namelist() if name != HEADER)
            files = {name.removeprefix("files/"): archive.read(name) for name in names}
    except (zipfile.BadZipFile, KeyError, ValueError) as error:
        raise FeaturestoreError(f"it is damaged ({error}).") from error
    if "run" in header:
        put_run(connection, Run(**header["run"], files=files))
        return

    import pyarrow as pa
    import pyarrow.parquet as pq

    step = steps.Step(**header["step"])
    columns = [Column(**column) for column in header["columns"]]
    values = pq.read_table(pa.BufferReader(files["values.parquet"]))
    put_features(connection, step, header["producer"], columns, values)
    steps.record(connection, step, header["results"])
