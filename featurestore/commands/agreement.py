"""featurestore agreement"""

from typing import Annotated

import typer

import featurestore
from featurestore.commands.options import CorpusOption, DbOption, JsonOption
from featurestore.commands.output import print_json, print_table


def command(
    features: Annotated[
        str | None, typer.Option(help="What to judge. Default: every scorer's surprisal or cosine.")
    ] = None,
    against: Annotated[
        str, typer.Option(help="cloze_logit, cloze_p, cloze_surprisal_bits, or any other column.")
    ] = "cloze_logit",
    where: Annotated[
        str | None, typer.Option(help='Which words, as a condition in SQL: "cloze_n >= 8".')
    ] = None,
    same_words: Annotated[
        bool, typer.Option("--same-words", help="Use only the words that have every feature.")
    ] = False,
    resamples: Annotated[int, typer.Option(help="Bootstrap samples, and random splits.")] = 1000,
    seed: Annotated[int, typer.Option(help="The seed of the resampling.")] = 0,
    name: Annotated[str | None, typer.Option(help="The name to store the run under.")] = None,
    corpus: CorpusOption = None,
    db: DbOption = None,
    json: JsonOption = False,
) -> None:
    """Each predictor's correlation with cloze, beside the reliability of the cloze itself."""
    options = {key: value for key, value in locals().items() if key != "json"}
    run = featurestore.agreement(**options)
    if json:
        print_json(run.results)
        return
    for number, (title, rows) in enumerate(run.tables.items()):
        print_table(rows, f"\n{title}" if number else title)
