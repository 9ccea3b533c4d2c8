"""featurestore annotate stanza"""

from pathlib import Path
from typing import Annotated

import typer

import featurestore
from featurestore.commands.options import CorpusOption, DbOption, JsonOption
from featurestore.commands.output import print_outcome

NameOption = Annotated[
    str | None,
    typer.Option(help="Store the columns as NAME_pos and so on, and leave the plain names alone."),
]


def command(
    model: Annotated[
        Path | None,
        typer.Option(help="A folder of Stanza's models. Default: download them on first use."),
    ] = None,
    language: Annotated[
        str | None, typer.Option(help="Stanza's code for the language. Default: each text's own.")
    ] = None,
    package: Annotated[str, typer.Option(help="Stanza's package of models.")] = "default",
    name: NameOption = None,
    corpus: CorpusOption = None,
    db: DbOption = None,
    json: JsonOption = False,
) -> None:
    """Add part of speech, morphology, lemma and dependencies with Stanza."""
    outcome = featurestore.annotate_stanza(
        model=model, language=language, package=package, name=name, corpus=corpus, db=db
    )
    print_outcome(outcome, json)
