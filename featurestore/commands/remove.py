"""featurestore remove"""

import sys
from functools import partial
from typing import Annotated

import typer

import featurestore
from featurestore.commands.options import DbOption, JsonOption
from featurestore.commands.output import print_json
from featurestore.errors import FeaturestoreError


def command(
    corpus: Annotated[
        str | None, typer.Option(help="A corpus. With --feature: take it from this corpus alone.")
    ] = None,
    feature: Annotated[
        str | None, typer.Option(help="A column, or the --name that made it.")
    ] = None,
    run: Annotated[str | None, typer.Option(help="A training, comparison or sweep.")] = None,
    set_name: Annotated[str | None, typer.Option("--set", help="A set of your own.")] = None,
    counts: Annotated[str | None, typer.Option(help="A source of n-gram counts.")] = None,
    compact: Annotated[bool, typer.Option("--compact", help="Give the disk space back.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Only say what would go.")] = False,
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Don't ask first.")] = False,
    db: DbOption = None,
    json: JsonOption = False,
) -> None:
    """Take out a corpus, feature, run, set or counts. It says first what goes with it."""
    remove = partial(
        featurestore.remove,
        corpus=corpus,
        feature=feature,
        run=run,
        set_name=set_name,
        counts=counts,
        compact=compact,
        db=db,
    )
    goes = remove(dry_run=True)
    if goes:
        print(
            "This removes:", *goes, sep="\n  ", file=sys.stderr if json else sys.stdout, flush=True
        )
    if goes and not (yes or dry_run):
        if not sys.stdin.isatty():
            raise FeaturestoreError("Nothing was removed. To go ahead, add --yes.")
        typer.confirm("Go ahead?", abort=True, err=True)
    if not dry_run:
        goes = remove()
    if json:
        print_json({"removed": goes, "dry_run": dry_run})
    elif goes:
        print("Nothing was removed." if dry_run else "Removed.")
