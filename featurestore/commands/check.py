"""featurestore check"""

import typer

import featurestore
from featurestore.commands.options import DbOption, JsonOption
from featurestore.commands.output import print_json


def command(db: DbOption = None, json: JsonOption = False) -> None:
    """Find stale features, orphan rows and changed sources. Exits with 1 if there are any."""
    findings = featurestore.check(db=db)
    sound = not any(finding.problem for finding in findings)
    if json:
        print_json({"ok": sound, "findings": [vars(finding) for finding in findings]})
    else:
        for finding in findings:
            print(f"{finding.kind}: {finding.message}")
        if sound:
            print("No problems found.")
    raise typer.Exit(0 if sound else 1)
