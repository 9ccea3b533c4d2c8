"""Building a store from manifests, recipes, SQL files and data packages."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated

from featurestore.options import Argument, Data, Db, Files, Option
from featurestore.pipeline.receipt import Receipt
from featurestore.progress import warning_count
from featurestore.store.base import findings
from featurestore.store.base.connection import exists
from featurestore.store.base.location import store_path
from featurestore.store.pending import waiting

DEFAULT_RECIPE = "featurestore.toml"


@dataclass
class BuildResult:
    """The store, the names of the steps that ran, and what recipes no longer list and removed."""

    db: Path
    ran: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    described: list[str] = field(default_factory=list)  # corpora, by recipes with no steps


def build(
    targets: Annotated[
        Files,
        Argument(
            "Catalogue names, recipes (.toml), sets (.sql) or data packages. "
            "Default: ./featurestore.toml, else the demo.",
            parse=list[str],
        ),
    ] = (),
    *,
    counts: Annotated[
        str | None,
        Option("The source of frequencies: counts in the catalogue or store, or wordfreq."),
    ] = None,
    data: Data = None,
    db: Db = None,
) -> BuildResult:
    """Build catalogue names, recipes (.toml), sets (.sql) and data packages.

    With none, build ./featurestore.toml, or else the demo. `counts` names the source of the
    frequencies of every corpus that is built. Steps that are up to date don't run.
    """
    names = [targets] if isinstance(targets, str | os.PathLike) else list(targets)
    names = names or [DEFAULT_RECIPE if Path(DEFAULT_RECIPE).is_file() else "demo"]
    path = store_path(db)
    receipt = Receipt.of(path, names, counts, data)
    if not waiting(path) and receipt.holds():
        return BuildResult(path)

    from featurestore.pipeline.targets import Builder

    builder, warnings = Builder(path, data), warning_count()
    with findings.noting() as found:
        builder.build_all(names, counts)
        if exists(path) and warning_count() == warnings:  # a warning has to be given again
            receipt.keep(found)
    return BuildResult(path, builder.ran, builder.removed, builder.described)
