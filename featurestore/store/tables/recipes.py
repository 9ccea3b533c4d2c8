"""What the store knows of the recipes that built it, and whether they have changed since."""

import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from featurestore.store.base.connection import Connection, records
from featurestore.store.base.files import checksum, matching


def relative_name(path: Path, folder: Path) -> str:
    """A name for a file that holds when the whole study is moved."""
    try:
        return Path(os.path.relpath(path, folder)).as_posix()
    except ValueError:  # on another drive
        return path.as_posix()


def matched_names(folder: Path, pattern: str) -> list[str]:
    """What `recipes.matches` has for a glob."""
    return [relative_name(path, folder) for path in matching(folder, pattern)]


def recipe_file(row: Mapping[str, Any], store: Path) -> Path | None:
    """Where a recipe of the user's is now, if the store or the whole study was moved."""
    places = [store.parent / row["recipe"], Path(row["path"])] if row["path"] else []
    return next((place.resolve() for place in places if place.is_file()), None)


def built_recipes(connection: Connection) -> list[dict[str, Any]]:
    """The rows of `recipes` that still have a step in the store."""
    query = """
        FROM stored.recipes
        WHERE recipe IN (SELECT unnest([recipe, target]) FROM stored.recipe_steps)
        ORDER BY recipe
    """
    return records(connection, query)


def unfinished_recipes(connection: Connection) -> dict[str, str]:
    """The recipes whose build stopped, or whose rows were changed since, each with a step."""
    return dict(
        connection.execute("""
            SELECT recipe, min(step) FROM stored.recipe_steps JOIN steps ON step = name
            WHERE recipe <> '' AND notice IS NULL
                AND (fingerprint = '' OR recipe NOT IN (SELECT recipe FROM stored.recipes))
            GROUP BY recipe ORDER BY recipe
        """).fetchall()
    )


def changes_of(row: Mapping[str, Any], store: Path) -> Iterator[str]:
    """How a recipe, or the files that its globs match, differ from when it was built."""
    if not (path := recipe_file(row, store)):
        return
    checksums = json.loads(row["checksums"])
    if checksum(path) != checksums.pop("", None):
        yield f"{path} changed"
        return
    for name, then in checksums.items():
        if (file := path.parent / name).is_file() and file != store and checksum(file) != then:
            yield f"{name} changed"
    for pattern, then in json.loads(row["matches"]).items():
        now = matched_names(path.parent, pattern)
        yield from (f"{name} was deleted" for name in then if name not in now)
        yield from (f"{name} was added" for name in now if name not in then)
