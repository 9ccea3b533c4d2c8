"""What a description is asked for."""

from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass, fields
from functools import cached_property
from typing import Annotated, Any

from featurestore.errors import FeaturestoreError
from featurestore.options import Option, Unit
from featurestore.statistics.formula.syntax import Node, entries, parse
from featurestore.statistics.formula.values import columns_in

STATISTICS = ("n", "mean", "sd", "se")


@dataclass(frozen=True)
class Describing:
    """The options that decide the numbers, wherever the rows come from."""

    measure: Annotated[
        str | Sequence[str], Option("A column, or an expression such as log(gaze_ms); or several.")
    ]
    by: Annotated[str | Sequence[str], Option("The factors, such as condition,region.")] = ()
    _: KW_ONLY
    within: Annotated[
        str | None,
        Option("Average for each reader (or item) first, and give Cousineau-Morey errors."),
    ] = None
    where: Annotated[str | None, Option('Keep the rows that pass this SQL: "item < 17".')] = None
    sum_by: Annotated[
        str | Sequence[str],
        Option("First sum the rows of a cell that agree in these columns, such as subject,item."),
    ] = ()
    unit: Unit = None
    per_word: Annotated[bool, Option("The same as --unit word.")] = False

    def __post_init__(self) -> None:
        if taken := [name for name in self.factors if name in STATISTICS]:
            raise FeaturestoreError(
                f'A factor can\'t be called "{taken[0]}", like a result. Write factor({taken[0]}).'
            )
        if self.within in self.factors:
            raise FeaturestoreError(f"{self.within} is in both --by and --within. Leave one out.")
        if self.per_word + bool(self.sum_by) + bool(self.unit) > 1:
            raise FeaturestoreError(
                "--unit, --per-word and --sum-by each say what a row is. Give one."
            )
        if not self.measures or (self.measures[1:] and "measure" in self.factors):
            raise FeaturestoreError('Give a --measure. With several, no factor can be "measure".')
        self.columns()  # A faulty expression is refused before any data is read.

    @cached_property
    def measures(self) -> list[str]:
        return entries(self.measure)

    @cached_property
    def response(self) -> Node:
        """The first of them."""
        return parse(self.measures[0])

    @cached_property
    def factors(self) -> dict[str, Node]:
        return {text.strip("`"): parse(text) for text in entries(self.by)}

    @cached_property
    def repeated(self) -> Node | None:
        return None if self.within is None else parse(self.within)

    @cached_property
    def trial(self) -> list[Node]:
        return [parse(text) for text in entries(self.sum_by)]

    @property
    def groups(self) -> list[Node]:
        """All that sorts the rows."""
        return [*self.factors.values(), *filter(None, [self.repeated]), *self.trial]

    @property
    def settings(self) -> dict[str, Any]:
        """As a run records them."""
        given = {each.name: getattr(self, each.name) for each in fields(Describing)}
        given["measure"] = ", ".join(self.measures)
        return given | {"by": entries(self.by), "sum_by": entries(self.sum_by)}

    def columns(self) -> list[str]:
        """Every column that is read."""
        return list(dict.fromkeys(c for v in (self.response, *self.groups) for c in columns_in(v)))
