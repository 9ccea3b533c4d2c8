"""A recipe's [[describe]] and [[compare]]: each a stored run, and files beside the store."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from featurestore.pipeline.sections import Section
from featurestore.progress import note
from featurestore.store import planning
from featurestore.store.base.connection import scalar
from featurestore.store.reading import read
from featurestore.store.tables import steps
from featurestore.store.tables.corpora import get_corpus
from featurestore.store.tables.run_rows import outdated_runs
from featurestore.store.writing import write

_FINISHED = "SELECT finished_at::VARCHAR FROM runs WHERE name = ?"


def run_analysis(section: Section, arguments: Mapping[str, Any], db: Path) -> steps.Outcome:
    """Run it, unless its run is what this section gives on today's data and its files are there."""
    kind = section.kind
    name = arguments.get("name") or f"{section.recipe.name}-{kind}-{section.number}"
    folder = db.parent / f"{section.recipe.name}-results"
    plot = arguments.get("plot") and folder / arguments["plot"]
    with read(db) as connection:
        corpus = get_corpus(connection, arguments.get("corpus")).corpus
        finished = scalar(connection, _FINISHED, [name])
        is_current = name not in outdated_runs(connection)
    settings = {**section.options, "name": name}
    step = planning.plan(db, f"{kind} {name}", kind, corpus=corpus, settings=settings)
    done = planning.already_done(db, step)
    has_files = (folder / name).is_dir() and (not plot or plot.is_file())
    if done and done.results["finished"] == finished and is_current and has_files:
        return done

    from featurestore.report.comparison_files import save_comparison, save_tables
    from featurestore.statistics.descriptives.description import summary

    result = section.function(**{**arguments, "name": name, **({"plot": plot} if plot else {})})
    if kind == "compare":
        save_comparison(result, folder / name)
    else:
        save_tables({"cells": result["cells"]}, summary(result), folder / name)
    note(f"The tables of {name} are in {folder / name}.")
    with write(db, records_only=True) as connection:
        return steps.record(connection, step, {"finished": scalar(connection, _FINISHED, [name])})
