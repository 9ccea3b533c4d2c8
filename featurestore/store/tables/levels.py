"""Levels: what has one value of a column. An analysis counts each value once."""

from collections.abc import Collection, Iterable
from enum import IntEnum
from typing import NamedTuple


class Extent(IntEnum):
    """How much of the materials one value covers."""

    WORD, REGION, TEXT, ITEM, ALL = range(5)


class Level(NamedTuple):
    extent: Extent
    by_reader: bool

    @classmethod
    def of_all(cls, levels: Iterable["Level"]) -> "Level":
        """That of a column which is computed from columns at these levels."""
        levels = list(levels)
        extent = min((level.extent for level in levels), default=Extent.ALL)
        by_reader = any(level.by_reader for level in levels)
        # A reader meets an item in a trial.
        return cls(Extent.TEXT if by_reader and extent is Extent.ITEM else extent, by_reader)

    @property
    def name(self) -> str:
        return next(name for name, level in LEVELS.items() if level == self)


LEVELS = {
    "reading": (READING := Level(Extent.WORD, True)),
    "region reading": Level(Extent.REGION, True),
    "trial": (TRIAL := Level(Extent.TEXT, True)),
    "reader": (READER := Level(Extent.ALL, True)),
    "word": (WORD := Level(Extent.WORD, False)),
    "region": (REGION := Level(Extent.REGION, False)),
    "text": (TEXT := Level(Extent.TEXT, False)),
    "item": (ITEM := Level(Extent.ITEM, False)),
    "corpus": Level(Extent.ALL, False),
}
# The columns that covariates can be joined by.
KEY_LEVELS = {
    "reader": READER,
    "trial": TRIAL,
    "trial_no": TRIAL,
    "item": ITEM,
    "condition": TEXT,
    "text_id": TEXT,
    "region": REGION,
}


def keys_of(level: Level) -> list[str]:
    """The columns that tell one value at a level from another."""
    of_text = [["text_id", "token_id"], ["text_id", "region"], ["text_id"], ["item"], []]
    of_reader = ["reader", "trial"][: 1 if level == READER else 2] if level.by_reader else []
    return [*of_reader, *of_text[level.extent]]


def keys_among(level: Level, columns: Collection[str]) -> list[str]:
    """The same, on rows with these columns. Without items or regions, a text stands for one."""
    return [key if key in columns else "text_id" for key in keys_of(level)]
