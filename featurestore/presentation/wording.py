"""An account of one part of a study, and the phrases that all accounts use."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from featurestore.store.tables.steps import RecordedStep

Settings = Mapping[str, Any]


@dataclass(frozen=True)
class Account:
    """The page shows it beside its result, and again as a paragraph of the methods."""

    statements: Sequence[str] = ()
    warnings: Sequence[str] = ()

    @property
    def text(self) -> str:
        return " ".join([*self.statements, *(f"Warning: {each}" for each in self.warnings)])


def holding(phrases: Mapping[str, object]) -> list[str]:
    """The phrases whose condition is true."""
    return [phrase for phrase, holds in phrases.items() if holds]


def counted(number: int, noun: str) -> str:
    """Such as "1 text" or "1,200 words"."""
    return f"{number:,} {noun}{'s' * (number != 1)}"


def joined(phrases: Iterable[str]) -> str:
    """Such as "a, b and c"."""
    *others, last = phrases
    return f"{', '.join(others)} and {last}" if others else last


def files_named(names: Sequence[str]) -> str:
    """Their names if they are few, and else their number."""
    return ", ".join(names) if len(names) < 4 else counted(len(names), "file")


def left_out(counts: Mapping[str, int], noun: str = "row") -> list[str]:
    """A sentence with the number for each reason, if there is any."""
    if not (total := sum(counts.values())):
        return []
    reasons = "; ".join(f"{reason}: {count:,}" for reason, count in counts.items())
    return [f"{counted(total, noun)} {'was' if total == 1 else 'were'} left out ({reasons})."]


def other_settings(settings: Settings, *but: str) -> str:
    """Those that the sentence itself doesn't give, in brackets, so that none goes unreported."""

    def spelled(value: object) -> str:
        if isinstance(value, Mapping):
            return other_settings(value).strip(" ()")
        if isinstance(value, list):
            return " ".join(map(spelled, value))
        return {True: "yes", False: "no"}[value] if isinstance(value, bool) else str(value)

    rest = [
        f"{key.replace('_', ' ')}: {spelled(value)}"
        for key, value in settings.items()
        if key not in but and value not in (None, [], {})
    ]
    return f" ({', '.join(rest)})" if rest else ""


def columns_from(step: RecordedStep, *unsaid: str) -> str:
    """What can be said of the columns of any step."""
    origin = files_named(step.file_names) or f"featurestore {step.command}"
    rest = other_settings(step.settings, *unsaid)
    return f"The columns of {step.producer} come from {origin}{rest}."
