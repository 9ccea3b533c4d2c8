"""featurestore define"""

from pathlib import Path
from typing import Annotated

import typer

import featurestore
from featurestore.commands.options import DbOption, JsonOption
from featurestore.commands.output import print_outcome


def command(
    file: Annotated[
        Path | None, typer.Argument(help="A .sql file: a SELECT, or CREATE VIEW statements.")
    ] = None,
    name: Annotated[str | None, typer.Option(help="The set's name. Default: the file's.")] = None,
    features: Annotated[
        str | None, typer.Option(help="Features with spans, such as length@111,frequency@-2..0.")
    ] = None,
    sql: Annotated[str | None, typer.Option(help="A SELECT with a token_id column.")] = None,
    across_sentences: Annotated[
        bool, typer.Option("--across-sentences", help="Let windows run on through the text.")
    ] = False,
    materialize: Annotated[
        bool, typer.Option("--materialize", "--materialise", help="Keep it as a table, not a view.")
    ] = False,
    db: DbOption = None,
    json: JsonOption = False,
) -> None:
    """Define a windowed set, or columns of your own in SQL."""
    for outcome in featurestore.define_set(
        name,
        features=features,
        sql=sql,
        file=file,
        across_sentences=across_sentences,
        materialize=materialize,
        db=db,
    ):
        print_outcome(outcome, json)
