"""The settings of a smoothed model, and whether some counts can bear them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

from featurestore.errors import FeaturestoreError, choose
from featurestore.options import Db, Option
from featurestore.store.tables.ngrams import CountsSource

METHODS = ("kneser-ney", "katz")
# SRILM's -gtNmin and -gtNmax, from order 1. The last value holds for all higher orders.
SRILM_MIN_COUNTS = (1, 1, 2)
SRILM_MAX_COUNTS = (1, 7)
LARGEST_MAX_COUNT = 1000

ByOrder = int | str | Sequence[int] | None


@dataclass(frozen=True, kw_only=True)
class CountsOptions:
    """Which counts make a model, and how they are smoothed."""

    counts: Annotated[
        str | None,
        Option("NAME, or NAME@FILE for another store's. Not needed if the store has only one."),
    ] = None
    smoothing: Annotated[str | None, Option("kneser-ney (the default) or katz.")] = None
    order: Annotated[int | None, Option("Default: the highest that was counted.")] = None
    min_counts: Annotated[
        ByOrder,
        Option("Katz: the lowest count kept, by order. Default: 1,1,2, as in SRILM.", parse=str),
    ] = None
    max_counts: Annotated[
        ByOrder, Option("Katz: the highest count discounted, by order. Default: 1,7.", parse=str)
    ] = None
    reserve: Annotated[
        float | None,
        Option("Katz: the share taken off undiscounted counts. Default: 0; OpenGrm has 0.001."),
    ] = None
    db: Db = None


@dataclass(frozen=True)
class Smoothing:
    """All that decides a model, given its counts."""

    method: str
    order: int
    min_counts: tuple[int, ...] = ()
    """Katz: at each order, rarer n-grams are left out."""
    max_counts: tuple[int, ...] = ()
    """Katz: at each order, more frequent n-grams aren't discounted."""
    reserve: float = 0.0
    """Katz: the share that undiscounted n-grams give up all the same. OpenGrm's is 0.001."""

    @classmethod
    def of(cls, source: CountsSource, options: CountsOptions) -> "Smoothing":
        """Checked settings. The default is Kneser-Ney at the source's highest order."""
        min_counts, max_counts, reserve = options.min_counts, options.max_counts, options.reserve
        method = choose("smoothing", (options.smoothing or METHODS[0]).replace("_", "-"), METHODS)
        order = source.max_order if options.order is None else options.order
        _check_counts(source, order)
        if method != "katz":
            if (min_counts, max_counts, reserve) != (None, None, None):
                raise FeaturestoreError(
                    "--min-counts, --max-counts and --reserve are for --smoothing katz."
                )
            return cls(method, order)
        lowest = _by_order("--min-counts", min_counts, SRILM_MIN_COUNTS, order)
        if list(lowest) != sorted(lowest):
            raise FeaturestoreError(
                "--min-counts can't fall with the order: an n-gram backs off to its own ending."
            )
        highest = _by_order("--max-counts", max_counts, SRILM_MAX_COUNTS, order)
        if max(highest) > LARGEST_MAX_COUNT:
            raise FeaturestoreError(f"--max-counts can be {LARGEST_MAX_COUNT} at most; 7 is usual.")
        if not 0 <= (reserve or 0) < 1:
            raise FeaturestoreError(f"--reserve is {reserve}. Give a small share, such as 0.001.")
        return cls(method, order, lowest, highest, float(reserve or 0))


def _by_order(flag: str, given: ByOrder, default: Sequence[int], order: int) -> tuple[int, ...]:
    if given is None:
        given = default
    texts = str(given).split(",") if isinstance(given, int | str) else list(map(str, given))
    if not texts or not all(text.strip().isdecimal() for text in texts):
        raise FeaturestoreError(
            f'{flag} is "{given}". Give a whole number for each order, from 1, such as 1,1,2.'
        )
    return tuple(int(texts[min(k, len(texts) - 1)]) for k in range(order))


def _check_counts(source: CountsSource, order: int) -> None:
    name, complete = source.source, source.complete_order
    if not 1 <= order <= source.max_order:
        raise FeaturestoreError(
            f"--order is {order}, but {name} has orders 1 to {source.max_order}. "
            "Choose one of those, or count again with a higher --order."
        )
    if not complete:
        raise FeaturestoreError(
            f"{name} can't be smoothed: its counts are cut off, or lack <s> and </s>. Discounts "
            "come from the n-grams seen once or twice, in whole sentences. It still gives "
            "frequencies. For surprisal, count text with `ingest ngrams`, or pass --model."
        )
    if order > complete:
        raise FeaturestoreError(
            f"{name} can't be smoothed at order {order}: its {complete + 1}-grams are cut off, as "
            f"they don't add up to its {complete}-grams. Discounts come from the n-grams seen once "
            f"or twice. Pass --order {complete}, or ingest counts with no cut-off."
        )
