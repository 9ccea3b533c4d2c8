"""featurestore build"""

from typing import Annotated

import typer

import featurestore
from featurestore.commands.options import DataOption, DbOption, JsonOption
from featurestore.commands.output import print_json


def command(
    targets: Annotated[
        list[str] | None,
        typer.Argument(
            help="Catalogue names, recipes (.toml), sets (.sql) or data packages. "
            "Default: ./featurestore.toml, else the demo."
        ),
    ] = None,
    counts: Annotated[
        str | None,
        typer.Option(
            help="The source of frequencies: counts in the catalogue or store, or wordfreq."
        ),
    ] = None,
    data: DataOption = None,
    db: DbOption = None,
    json: JsonOption = False,
) -> None:
    """Put data sets and recipes into the store. Steps that are up to date don't run."""
    result = featurestore.build(targets or (), counts=counts, data=data, db=db)
    if json:
        print_json(vars(result))
    elif result.ran:
        print(f"Built {result.db.name}:", *result.ran, sep="\n  ")
    else:
        print(f"Nothing to do: {result.db.name} is up to date.")
