"""The options that say which word vectors to use, for `score embedding` and `sweep`."""

from pathlib import Path
from typing import Annotated

import typer

Model = Annotated[
    Path | None,
    typer.Option(help="A file of vectors: word2vec text or binary, GloVe, fastText .vec or .bin."),
]
Train = Annotated[str | None, typer.Option(help="Train vectors: lsa, word2vec or fasttext.")]
On = Annotated[
    list[str] | None,
    typer.Option(help="Text to train on: a file, folder, archive or catalogue name. Repeatable."),
]
StopList = Annotated[
    str | None,
    typer.Option(help="A file of stop words, or a catalogue name. Default: the language's list."),
]
FoldAccents = Annotated[
    bool, typer.Option("--fold-accents", help="Train on, and look up, words without accents.")
]
Dimensions = Annotated[int | None, typer.Option(help="Numbers in a trained vector. Default: 300.")]
MinCount = Annotated[int | None, typer.Option(help="Train on words this frequent. Default: 5.")]
DocumentWords = Annotated[
    int | None,
    typer.Option(help="Words in a passage, LSA's document. None spans two files. Default: 300."),
]
TrainWindow = Annotated[
    int | None, typer.Option(help="Skip-gram's window, in words either side. Default: 15.")
]
Epochs = Annotated[int | None, typer.Option(help="Skip-gram's passes over the text. Default: 5.")]
Seed = Annotated[int | None, typer.Option(help="The seed of the training. Default: 1.")]
Threads = Annotated[
    int | None,
    typer.Option(help="Skip-gram's threads. More than 1 is faster but not repeatable. Default: 1."),
]
Include = Annotated[
    str | None, typer.Option(help="Train only on files that match this glob, such as *.txt.")
]
Encoding = Annotated[str | None, typer.Option(help="Of the text to train on. Default: detected.")]
