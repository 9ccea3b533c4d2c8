"""featurestore score encoder"""

from typing import Annotated

import typer

import featurestore
from featurestore.commands.options import CorpusOption, DbOption, JsonOption
from featurestore.commands.output import print_outcome


def command(
    name: Annotated[str, typer.Option(help="The column will be NAME_vector.")],
    model: Annotated[
        str, typer.Option(help="A folder, or a name on the hub such as FacebookAI/roberta-base.")
    ],
    corpus: CorpusOption = None,
    layer: Annotated[
        int | None, typer.Option(help="0 is the embeddings, -1 the last. Default: two thirds up.")
    ] = None,
    context: Annotated[
        str, typer.Option(help="What the encoder reads at once: sentence or text.")
    ] = "sentence",
    revision: Annotated[
        str | None, typer.Option(help="A commit, tag or branch on the hub.")
    ] = None,
    device: Annotated[
        str | None, typer.Option(help="Such as cpu or cuda. Default: a GPU if there is one.")
    ] = None,
    db: DbOption = None,
    json: JsonOption = False,
) -> None:
    """Give each word a contextual vector from a pretrained encoder, for `train`."""
    outcome = featurestore.score_encoder(
        name=name,
        model=model,
        layer=layer,
        context=context,
        revision=revision,
        device=device,
        corpus=corpus,
        db=db,
    )
    print_outcome(outcome, json)
