"""Noting what some work finds on the disk, to tell later whether it would find the same."""

import functools
import json
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from pathlib import Path
from typing import ParamSpec, TypeVar

_Arguments = ParamSpec("_Arguments")
_Found = TypeVar("_Found")

_looks: dict[str, Callable[..., object]] = {}


@dataclass
class Findings:
    """By the name and the arguments of each look, what it gave, as JSON."""

    found: dict[tuple[str, ...], str] = field(default_factory=dict)
    is_whole: bool = True  # no two looks disagreed, and nothing else had a say


_open: ContextVar[Findings | None] = ContextVar("findings", default=None)


@contextmanager
def noting() -> Iterator[Findings]:
    """Collect what is found in the block."""
    token = _open.set(findings := Findings())
    try:
        yield findings
    finally:
        _open.reset(token)


def noted(look: Callable[_Arguments, _Found]) -> Callable[_Arguments, _Found]:
    """Mark a function of paths and text that looks at the disk."""
    _looks[look.__name__] = look

    @functools.wraps(look)
    def called(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> _Found:
        result = look(*args, **kwargs)
        if findings := _open.get():
            key, text = (look.__name__, *map(str, args)), json.dumps(result, default=os.fspath)
            findings.is_whole &= findings.found.setdefault(key, text) == text
        return result

    return called


def forget(look: Callable[..., object], path: Path) -> None:
    """Say that this program has itself changed what a look would find."""
    if findings := _open.get():
        findings.found.pop((look.__name__, str(path)), None)


def spoil() -> None:
    """Say that the work depends on something that no look covers."""
    if findings := _open.get():
        findings.is_whole = False


def holds(key: tuple[str, ...], text: str) -> bool:
    """Whether a look gives what it gave."""
    name, path, *rest = key
    return json.dumps(_looks[name](Path(path), *rest), default=os.fspath) == text
