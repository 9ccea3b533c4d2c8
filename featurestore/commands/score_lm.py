"""featurestore score lm"""

from typing import Annotated

import typer

import featurestore
from featurestore.commands.options import CorpusOption, DbOption, JsonOption
from featurestore.commands.output import print_outcome


def command(
    name: Annotated[str, typer.Option(help="What its columns start with, such as gpt2.")],
    model: Annotated[
        str, typer.Option(help="A folder, or a name on the hub, such as openai-community/gpt2.")
    ],
    revision: Annotated[
        str | None, typer.Option(help="A branch, tag or commit on the hub. Default: the latest.")
    ] = None,
    context: Annotated[
        str, typer.Option(help="What the model sees: text, sentence, or N words before each word.")
    ] = "text",
    start_token: Annotated[
        bool, typer.Option(help="Begin with the model's start token, if it has one.")
    ] = True,
    window_pieces: Annotated[
        int | None,
        typer.Option(help="Pieces in a window. Default: the model's limit, up to 2,048."),
    ] = None,
    least_context: Annotated[
        int | None, typer.Option(help="Pieces by which windows overlap. Default: half a window.")
    ] = None,
    precision: Annotated[
        str, typer.Option(help="float32, bfloat16, float16 or float64.")
    ] = "float32",
    batch_pieces: Annotated[
        int | None, typer.Option(help="Pieces in a batch. Default: 512, or 4,096 on a GPU.")
    ] = None,
    device: Annotated[
        str | None, typer.Option(help="cpu, cuda, cuda:1, mps… Default: a GPU if there is one.")
    ] = None,
    trust_remote_code: Annotated[
        bool, typer.Option("--trust-remote-code", help="Run Python code that comes with the model.")
    ] = False,
    corpus: CorpusOption = None,
    db: DbOption = None,
    json: JsonOption = False,
) -> None:
    """Surprisal, entropy and rank from a causal language model, such as GPT-2."""
    options = {key: value for key, value in locals().items() if key != "json"}
    print_outcome(featurestore.score_lm(**options), json)
