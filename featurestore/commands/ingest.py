"""What the ingest commands print."""

from dataclasses import replace
from functools import partial

from featurestore.commands.output import print_json, print_outcome
from featurestore.options import Json
from featurestore.store.tables.steps import Outcome


def command(call: partial[Outcome], json: Json = False) -> None:
    """Say what was stored or, after a dry run, how the files were read."""
    outcome, dry_run = call(), call.keywords.get("dry_run")
    if json:
        print_json(outcome.results) if dry_run else print_outcome(outcome, json)
        return
    # The columns were shown before the work began.
    counts = {k: v for k, v in outcome.results.items() if k not in ("roles", "measures", "kept")}
    if dry_run:
        found = ", ".join(f"{count:,} {name}" for name, count in counts.items())
        print(f"Found {found}. Nothing was stored, as this was a dry run.")
        return
    rules = counts.pop("exclusions", ())
    print_outcome(replace(outcome, results=counts))
    for rule in rules if outcome.changed else ():
        print(
            f"  {'blanked' if 'blanks' in rule else 'excluded'} by {rule['rule']}: {rule['rows']:,}"
        )
