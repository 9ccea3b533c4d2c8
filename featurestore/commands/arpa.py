"""`featurestore arpa`."""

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
from featurestore.commands.options import DbOption, JsonOption
from featurestore.commands.output import print_json


def command(
    output: Annotated[Path, Option(help="The file to write. A .gz name compresses it.")],
    counts: CountsOption = None,
    smoothing: SmoothingOption = None,
    order: OrderOption = None,
    min_counts: MinCountsOption = None,
    max_counts: MaxCountsOption = None,
    reserve: ReserveOption = None,
    db: DbOption = None,
    as_json: JsonOption = False,
) -> None:
    """Write a smoothed n-gram model as an ARPA file, for KenLM or SRILM."""
    arguments = {key: value for key, value in locals().items() if key != "as_json"}

    from featurestore.predictors.ngram import export_arpa

    written = export_arpa(**arguments)
    if as_json:
        print_json(written)
    else:
        print(f"Wrote {sum(written['ngrams'].values()):,} n-grams to {output}.")
