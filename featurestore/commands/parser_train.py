"""featurestore parser train"""

from pathlib import Path
from typing import Annotated

import typer

import featurestore
from featurestore.commands.options import DataOption, DbOption, JsonOption
from featurestore.commands.output import print_json, print_table


def command(
    files: Annotated[
        list[Path],
        typer.Argument(help="CoNLL-U files, folders or archives, or a treebank of the catalogue."),
    ],
    model: Annotated[
        Path | None, typer.Option(help="The folder to save it in. Default: the cache.")
    ] = None,
    dev: Annotated[
        list[Path] | None,
        typer.Option(help="A CoNLL-U file that chooses among the last epochs; can be repeated."),
    ] = None,
    epochs: Annotated[int | None, typer.Option(help="Passes over the files. Default: 12.")] = None,
    seed: Annotated[int | None, typer.Option(help="The random seed. Default: 0.")] = None,
    include: Annotated[
        str | None, typer.Option(help="A glob on the names of files in folders and archives.")
    ] = None,
    exclude: Annotated[
        list[str] | None,
        typer.Option(help="A glob on the ids of documents not to train on; can be repeated."),
    ] = None,
    encoding: Annotated[str | None, typer.Option(help="Default: detected.")] = None,
    data: DataOption = None,
    db: DbOption = None,
    json: JsonOption = False,
) -> None:
    """Train the incremental parser on treebanks. It needs no store."""
    result = featurestore.train_parser(
        files,
        model=model,
        dev=dev or (),
        epochs=epochs,
        seed=seed,
        include=include,
        exclude=exclude or (),
        encoding=encoding,
        data=data,
    )
    if json:
        print_json(result)
        return
    print(f"The parser is in {result['model']}. It was trained on {result['words']:,} words.")
    if result["dev"]:
        print_table([result["dev"]], "On the dev files, in percent:", digits=2)
