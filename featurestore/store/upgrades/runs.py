"""To format version 4: runs that version 1 made, which later versions left as they were."""

import json
from collections.abc import Collection, Mapping
from typing import Any

from featurestore.store.base.connection import Connection, records
from featurestore.store.tables.definitions import MADE_FROM, definitions_on
from featurestore.store.tables.steps import as_json


def upgrade_runs(connection: Connection) -> None:
    """Give each the fields of today's. What it never computed is null."""
    for run in records(connection, "FROM runs WHERE corpus NOTNULL"):
        settings, results, inputs = (json.loads(run[k]) for k in ("settings", "results", "inputs"))
        if run["kind"] == "compare" and "codings" not in results and "each" not in results:
            _complete_comparison(results, settings)
        query = "SELECT name FROM steps WHERE finished_at > ?"
        since = {name for (name,) in connection.execute(query, [run["finished_at"]]).fetchall()}
        defined = definitions_on(connection, run["corpus"])
        _add_ingredients(inputs.get("features", {}), defined, since)
        update = "UPDATE runs SET results = ?, inputs = ? WHERE name = ?"
        connection.execute(update, [as_json(results), as_json(inputs), run["name"]])


def _complete_comparison(results: dict[str, Any], settings: Mapping[str, Any]) -> None:
    models = results["models"]
    coded = {name: kind for name, kind in settings["contrasts"].items() if kind != "treatment"}
    results["codings"] = {name: {"contrast": kind, "levels": []} for name, kind in coded.items()}
    results["warnings"] = [f'In "{m["name"]}", {said}' for m in models for said in m["warnings"]]
    results |= {"where": settings["where"], "weights": None}
    for model in models:
        model["smooths"] = {}
        for term in model["terms"].values():
            term |= {"df": None, "p": term.get("p")}
    for test in results.get("held_out", {}).get("tests", ()):
        test |= {"ci_low": None, "ci_high": None}


def _add_ingredients(
    used: dict[str, Any], defined: Mapping[str, Mapping[str, Any]], run_since: Collection[str]
) -> None:
    """A column in SQL didn't say what it was made from, so it is taken to be what it is today.

    An ingredient that was made again after the run is listed as another, which outdates the run.
    """
    for name, was in list(used.items()):
        now, then = defined.get(name.lower()), was["definition"] if isinstance(was, dict) else was
        if now and then and now["definition"].rpartition(MADE_FROM)[0] == then:
            whole = now["definition"]
            used[name] = was | {"definition": whole} if isinstance(was, dict) else whole
            for read in sorted(now["reads"] & defined.keys()):
                if defined[read]["step"] in run_since:
                    used.setdefault(read, "as it was made before")
