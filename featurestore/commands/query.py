"""featurestore query"""

from pathlib import Path
from typing import Annotated

import typer

import featurestore
from featurestore.commands.options import DbOption


def command(
    sql: Annotated[str, typer.Argument(help="A query in DuckDB's SQL.")],
    format: Annotated[
        str | None,
        typer.Option(
            help="table, csv, json or parquet. Default: the ending of --output, or table."
        ),
    ] = None,
    output: Annotated[Path | None, typer.Option(help="Write to this file.")] = None,
    allow_files: Annotated[
        bool,
        typer.Option(
            "--allow-files", help="Let the SQL read other files. Only for a store you trust."
        ),
    ] = False,
    db: DbOption = None,
    json: Annotated[bool, typer.Option("--json", help="The same as --format json.")] = False,
) -> None:
    """Run SQL on the store, read-only."""
    format = "json" if json else format
    featurestore.query(sql, format=format, output=output, allow_files=allow_files, db=db)
