"""featurestore train"""

from typing import TYPE_CHECKING, Annotated

import typer

import featurestore
from featurestore.commands.options import CorpusOption, DbOption, JsonOption
from featurestore.commands.output import print_json, print_table

if TYPE_CHECKING:
    from featurestore.training.results import Training

MemoryOption = Annotated[
    float, typer.Option(min=0, help="Stream features from disk if they take more gigabytes.")
]


def command(
    features: Annotated[
        list[str], typer.Option(help="Features, groups and sets, such as raw,frequencies,-form.")
    ],
    corpus: CorpusOption = None,
    target: Annotated[
        list[str] | None, typer.Option(help="The measures to predict. Default: all.")
    ] = None,
    model: Annotated[
        str, typer.Option(help="mlp, talep, linear, mean, gbm, bilstm or best.")
    ] = "mlp",
    ablate: Annotated[
        list[str] | None, typer.Option(help="individual, cumulative or leave-one-out; or several.")
    ] = None,
    name: Annotated[
        str | None, typer.Option(help="The run's name. Default: one made from the settings.")
    ] = None,
    seeds: Annotated[int, typer.Option(help="How many times to train, on the same split.")] = 1,
    seed: Annotated[int, typer.Option(help="The seed of the split and of the first model.")] = 0,
    folds: Annotated[int | None, typer.Option(help="Cross-validate in this many folds.")] = None,
    holdout: Annotated[
        str | None, typer.Option(help="A SQL condition for the held-out words: \"split = 'test'\".")
    ] = None,
    split_by: Annotated[
        str, typer.Option(help="What a split keeps whole: sentence or text.")
    ] = "sentence",
    final: Annotated[
        bool,
        typer.Option("--final", help="After scoring, refit on all but the published test split."),
    ] = False,
    memory_gb: MemoryOption = 2.0,
    db: DbOption = None,
    json: JsonOption = False,
) -> None:
    """Train a model of reading measures, score it on held-out sentences, and keep it."""
    result = featurestore.train(
        features,
        corpus=corpus,
        target=target,
        model=model,
        ablate=ablate,
        name=name,
        seeds=seeds,
        seed=seed,
        folds=folds,
        holdout=holdout,
        split_by=split_by,
        final=final,
        memory_gb=memory_gb,
        db=db,
    )
    if json:
        print_json(result.to_json())
    else:
        from featurestore.store.pending import waiting

        print_training(result, stored=not waiting(db))


def print_training(result: "Training", stored: bool = True) -> None:
    """The tables of a run, and what a reader needs to know about them."""
    for title, rows in result.tables().items():
        print_table(rows, title)
        print()
    if result.seeds > 1:
        print(f"Mean ± SD over {result.seeds} seeds.")
    if any(row.against for row in result.ablation):
        print("* The change survives a paired t-test over sentences (Holm-corrected p < 0.05).")
    for feature, reason in result.unused.items():
        print(f"{feature} {reason}.")
    words = result.words
    print(f"Words: {words['train']:,} train, {words['dev']:,} dev, {words['held_out']:,} held out.")
    refit = ", refitted after scoring on all the training data" if result.final else ""
    print(f'{"Stored" if stored else "Waiting to store"} the run "{result.run}"{refit}.')
