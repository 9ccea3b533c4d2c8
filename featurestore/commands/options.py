"""Options that several commands share."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from featurestore.errors import FeaturestoreError

DbOption = Annotated[
    Path | None,
    typer.Option("--db", help="The store. Default: FEATURESTORE_DB, else featurestore.duckdb."),
]
DataOption = Annotated[
    Path | None,
    typer.Option(
        "--data",
        help="A folder of data sets, used before any download. Default: FEATURESTORE_DATA.",
    ),
]
CorpusOption = Annotated[
    str | None, typer.Option("--corpus", help="The corpus. Not needed if the store has only one.")
]
CorporaOption = Annotated[
    list[str] | None, typer.Option("--corpus", help="A corpus; can be repeated. Default: all.")
]
JsonOption = Annotated[bool, typer.Option("--json", help="Print the result as JSON.")]


def pairs(flag: str, values: Sequence[str] | None) -> dict[str, str]:
    """The keys and values of a repeated option of the form KEY=VALUE."""
    for value in values or ():
        if "=" not in value:
            raise FeaturestoreError(f'{flag} takes KEY=VALUE, and "{value}" has no equals sign.')
    return {key.strip(): rest for key, _, rest in (value.partition("=") for value in values or ())}
