"""featurestore exclude"""

from typing import Annotated

import typer

import featurestore
from featurestore.commands.options import CorpusOption, DbOption, JsonOption
from featurestore.commands.output import print_json, print_table


def command(
    rules: Annotated[
        list[str] | None,
        typer.Argument(help='SQL conditions for rows to leave out, such as "gaze_ms < 80".'),
    ] = None,
    reader: Annotated[list[str] | None, typer.Option(help="A reader to leave out.")] = None,
    clear: Annotated[
        bool, typer.Option("--clear", help="First take away the rules that this command added.")
    ] = False,
    corpus: CorpusOption = None,
    db: DbOption = None,
    json: JsonOption = False,
) -> None:
    """Keep rows out of `readings`, and list the rules with their counts. Nothing is deleted."""
    results = featurestore.exclude(
        rules, readers=reader, add=not clear, corpus=corpus, db=db
    ).results
    if json:
        print_json(results)
        return
    excluded = sum(rule["rows"] for rule in results["exclusions"])
    print(f"{excluded:,} of {results['rows']:,} rows are excluded.")
    if results["exclusions"]:
        print_table(results["exclusions"])
