"""featurestore annotate incremental"""

from typing import Annotated

import typer

import featurestore
from featurestore.commands.annotate_stanza import NameOption
from featurestore.commands.options import CorpusOption, DataOption, DbOption, JsonOption
from featurestore.commands.output import print_outcome


def command(
    model: Annotated[
        str | None,
        typer.Option(
            help="A folder from `parser train`, or a treebank of the catalogue, whose parser is "
            "trained once and cached. Default: the treebank in the corpus's language."
        ),
    ] = None,
    name: NameOption = None,
    corpus: CorpusOption = None,
    db: DbOption = None,
    data: DataOption = None,
    json: JsonOption = False,
) -> None:
    """Add syntax, stack size and entropies from a parser that never looks ahead."""
    outcome = featurestore.annotate_incremental(
        model=model, name=name, corpus=corpus, db=db, data=data
    )
    print_outcome(outcome, json)
