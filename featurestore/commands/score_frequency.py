"""featurestore score frequency"""

from typing import Annotated

import typer

import featurestore
from featurestore.commands.options import CorpusOption, DbOption, JsonOption
from featurestore.commands.output import print_outcome


def command(
    counts: Annotated[
        str, typer.Option(help="Counts in the store, NAME@FILE for another store's, or wordfreq.")
    ],
    corpus: CorpusOption = None,
    db: DbOption = None,
    json: JsonOption = False,
) -> None:
    """Choose where a corpus's frequency, cooc_p and cooc_n come from."""
    print_outcome(featurestore.set_counts(counts, corpus=corpus, db=db), json)
