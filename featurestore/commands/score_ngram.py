"""`featurestore score ngram`."""

from pathlib import Path
from typing import Annotated

from typer import Option

from featurestore.commands.ngram_options import (
    CountsOption,
    MaxCountsOption,
    MinCountsOption,
    OrderOption,
    ReserveOption,
    SmoothingOption,
)
from featurestore.commands.options import CorpusOption, DbOption, JsonOption
from featurestore.commands.output import print_outcome


def command(
    name: Annotated[str, Option(help="What its columns start with.")] = "ngram",
    counts: CountsOption = None,
    smoothing: SmoothingOption = None,
    order: OrderOption = None,
    min_counts: MinCountsOption = None,
    max_counts: MaxCountsOption = None,
    reserve: ReserveOption = None,
    punctuation: Annotated[
        bool, Option(help="Whether the marks attached to a word count in its probability.")
    ] = True,
    tokenized: Annotated[
        bool | None,
        Option(help="Whether the corpus's words are tokens already. Default: by its punctuation."),
    ] = None,
    cache: Annotated[bool, Option("--cache", help="Mix in the words read so far.")] = False,
    cache_lambda: Annotated[
        float | None,
        Option("--cache-lambda", "--lambda", help="The cache's weight. Default: 0.15."),
    ] = None,
    cache_delta: Annotated[
        float | None, Option("--cache-delta", "--delta", help="Its smoothing. Default: 0.00015.")
    ] = None,
    cache_vocabulary: Annotated[
        int | None, Option(help="Its vocabulary size. Default: the n-gram model's.")
    ] = None,
    model: Annotated[Path | None, Option(help="An ARPA or KenLM binary model.")] = None,
    lowercase: Annotated[
        bool | None, Option("--lowercase/--keep-case", help="The --model's case.")
    ] = None,
    fold_accents: Annotated[
        bool | None, Option("--fold-accents/--keep-accents", help="The --model's accents.")
    ] = None,
    clitics: Annotated[
        str | None, Option(help="The --model's clitics: split, treebank, keep or bare.")
    ] = None,
    model_punctuation: Annotated[
        str | None, Option(help="The --model's punctuation: split, drop or attached.")
    ] = None,
    hyphens: Annotated[str | None, Option(help="The --model's hyphens: keep or split.")] = None,
    corpus: CorpusOption = None,
    db: DbOption = None,
    as_json: JsonOption = False,
) -> None:
    """Give each word its surprisal under an n-gram model, with or without a cache."""
    arguments = {key: value for key, value in locals().items() if key != "as_json"}

    from featurestore.predictors.ngram import score_ngram

    print_outcome(score_ngram(**arguments), as_json)
