"""featurestore parser evaluate"""

from pathlib import Path
from typing import Annotated

import typer

import featurestore
from featurestore.commands.options import DataOption, DbOption, JsonOption
from featurestore.commands.output import print_json, print_table


def command(
    files: Annotated[list[Path], typer.Argument(help="CoNLL-U files with the right trees.")],
    model: Annotated[
        str, typer.Option(help="A folder from `parser train`, or a treebank of the catalogue.")
    ],
    encoding: Annotated[str | None, typer.Option(help="Default: detected.")] = None,
    data: DataOption = None,
    db: DbOption = None,
    json: JsonOption = False,
) -> None:
    """Score a parser: UPOS, UAS and LAS on gold tokens, and tokenisation F1. It needs no store."""
    scores = featurestore.evaluate_parser(files, model=model, encoding=encoding, data=data)
    if json:
        print_json(scores)
    else:
        print_table([scores], digits=2)
