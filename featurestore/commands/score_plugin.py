"""featurestore score plugin"""

from typing import Annotated

import typer

import featurestore
from featurestore.commands.options import CorpusOption, DbOption, JsonOption, pairs
from featurestore.commands.output import print_outcome


def command(
    plugin: Annotated[str, typer.Argument(help="The name of its entry point.")],
    name: Annotated[str, typer.Option(help="What its columns start with.")],
    setting: Annotated[list[str] | None, typer.Option(help="KEY=VALUE; can be repeated.")] = None,
    corpus: CorpusOption = None,
    db: DbOption = None,
    json: JsonOption = False,
) -> None:
    """Run a predictor that another package installed."""
    settings = pairs("--setting", setting)
    outcome = featurestore.score_plugin(plugin, name=name, settings=settings, corpus=corpus, db=db)
    print_outcome(outcome, json)
