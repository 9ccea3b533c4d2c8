"""featurestore predict"""

from pathlib import Path
from typing import Annotated

import typer

import featurestore
from featurestore.commands.options import DbOption, JsonOption
from featurestore.commands.output import print_json
from featurestore.commands.train import MemoryOption


def command(
    run: Annotated[str, typer.Argument(help="The name of a run of `train`.")],
    corpus: Annotated[
        str | None, typer.Option(help="The corpus to predict. Default: the run's own.")
    ] = None,
    split: Annotated[str | None, typer.Option(help="Only this published split.")] = None,
    output: Annotated[
        Path | None, typer.Option(help="A .csv, .tsv or .parquet file. Default: print CSV.")
    ] = None,
    memory_gb: MemoryOption = 2.0,
    db: DbOption = None,
    json: JsonOption = False,
) -> None:
    """Predict a corpus's reading measures with a stored run."""
    frame = featurestore.predict(
        run, corpus=corpus, split=split, output=output, memory_gb=memory_gb, db=db
    )
    if output is None and json:
        print_json(frame.to_dicts())
    elif output is None:
        print(frame.write_csv(), end="")
    elif json:
        print_json({"run": run, "words": len(frame), "output": output})
    else:
        print(f"Wrote predictions for {len(frame):,} words to {output}.")
