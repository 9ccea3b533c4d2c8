"""Options that `score ngram` and `arpa` share."""

from typing import Annotated

from typer import Option

CountsOption = Annotated[
    str | None,
    Option(help="NAME, or NAME@FILE for another store's. Not needed if the store has only one."),
]
SmoothingOption = Annotated[str | None, Option(help="kneser-ney (the default) or katz.")]
OrderOption = Annotated[int | None, Option(help="Default: the highest that was counted.")]
MinCountsOption = Annotated[
    str | None, Option(help="Katz: the lowest count kept, by order. Default: 1,1,2, as in SRILM.")
]
MaxCountsOption = Annotated[
    str | None, Option(help="Katz: the highest count discounted, by order. Default: 1,7.")
]
ReserveOption = Annotated[
    float | None,
    Option(help="Katz: the share taken off undiscounted counts. Default: 0; OpenGrm has 0.001."),
]
