"""featurestore export"""

from pathlib import Path
from typing import Annotated

import typer

import featurestore
from featurestore.commands.options import CorporaOption, DbOption, JsonOption
from featurestore.commands.output import print_json


def command(
    path: Annotated[Path | None, typer.Argument(help="The same as --output.")] = None,
    output: Annotated[
        Path | None, typer.Option(help="A folder, or an .xlsx file. Default: export.")
    ] = None,
    format: Annotated[str | None, typer.Option(help="parquet (the default) or csv.")] = None,
    purpose: Annotated[
        str | None,
        typer.Option("--for", help="spreadsheet: one workbook, in which words stay text."),
    ] = None,
    corpus: CorporaOption = None,
    db: DbOption = None,
    json: JsonOption = False,
) -> None:
    """Write a Frictionless Data Package that `build` reads back, or a workbook."""
    written = featurestore.export(
        output or path, corpus=corpus, format=format, purpose=purpose, db=db
    )
    if json:
        print_json({"output": written})
    else:
        print(f"Wrote {written}")
