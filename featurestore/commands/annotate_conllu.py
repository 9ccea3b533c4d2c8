"""featurestore annotate conllu"""

from pathlib import Path
from typing import Annotated

import typer

import featurestore
from featurestore.commands.annotate_stanza import NameOption
from featurestore.commands.options import CorpusOption, DbOption, JsonOption
from featurestore.commands.output import print_outcome


def command(
    files: Annotated[list[Path], typer.Argument(help="CoNLL-U files, or folders of them.")],
    skip_unmatched: Annotated[
        bool, typer.Option("--skip-unmatched", help="Leave out sentences that the corpus lacks.")
    ] = False,
    encoding: Annotated[str | None, typer.Option(help="Default: detected.")] = None,
    name: NameOption = None,
    corpus: CorpusOption = None,
    db: DbOption = None,
    json: JsonOption = False,
) -> None:
    """Add part of speech, morphology, lemma and dependencies from CoNLL-U files."""
    outcome = featurestore.annotate_conllu(
        files, skip_unmatched=skip_unmatched, encoding=encoding, name=name, corpus=corpus, db=db
    )
    print_outcome(outcome, json)
