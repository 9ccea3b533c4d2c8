"""featurestore score embedding"""

from typing import Annotated

import typer

import featurestore
from featurestore.commands import vector_options as vectors
from featurestore.commands.options import CorpusOption, DataOption, DbOption, JsonOption
from featurestore.commands.output import print_outcome


def command(
    name: Annotated[str, typer.Option(help="What its column starts with, such as lsa.")],
    model: vectors.Model = None,
    train: vectors.Train = None,
    on: vectors.On = None,
    window: Annotated[
        int | None,
        typer.Option(help="Words before each word. Default: 9; with --train fasttext, 50."),
    ] = None,
    context: Annotated[
        str, typer.Option(help="mean (of the cosines) or resultant (the cosine to their sum).")
    ] = "mean",
    stop_words: Annotated[bool, typer.Option(help="Whether the window holds stop words.")] = True,
    stop_list: vectors.StopList = None,
    fold_accents: vectors.FoldAccents = False,
    dimensions: vectors.Dimensions = None,
    min_count: vectors.MinCount = None,
    document_words: vectors.DocumentWords = None,
    train_window: vectors.TrainWindow = None,
    epochs: vectors.Epochs = None,
    seed: vectors.Seed = None,
    threads: vectors.Threads = None,
    include: vectors.Include = None,
    encoding: vectors.Encoding = None,
    corpus: CorpusOption = None,
    db: DbOption = None,
    data: DataOption = None,
    json: JsonOption = False,
) -> None:
    """Each word's cosine to the words before it, in LSA, Word2Vec, FastText or any vectors."""
    options = {key: value for key, value in locals().items() if key != "json"}
    print_outcome(featurestore.score_embedding(**options), json)
