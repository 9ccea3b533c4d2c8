"""Notes, warnings and progress bars. All go to standard error, which leaves results alone."""

import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar

Advance = Callable[[float], None]
_RECORDS: ContextVar[tuple[list[str], ...]] = ContextVar("records", default=())


def note(message: str) -> None:
    """Tell the user what is happening."""
    print(message, file=sys.stderr, flush=True)


def warn(message: str) -> None:
    """Tell the user of something that may make a result wrong."""
    note(f"Warning: {message}")
    for record in _RECORDS.get():
        record.append(message)


@contextmanager
def recorded_warnings() -> Iterator[list[str]]:
    """A list that gains each warning given inside the block or function, for a run to keep."""
    record: list[str] = []
    token = _RECORDS.set((*_RECORDS.get(), record))
    try:
        yield record
    finally:
        _RECORDS.reset(token)


def warnings_so_far() -> list[str]:
    """Those given since the outermost `recorded_warnings` began, each once."""
    return list(dict.fromkeys(next(iter(_RECORDS.get()), ())))


@contextmanager
def progress(description: str, total: float | None = None) -> Iterator[Advance]:
    """Show a bar on a terminal, and yield the function that advances it by an amount."""
    if not sys.stderr.isatty():
        yield lambda amount: None
        return

    from rich import get_console, reconfigure
    from rich.markup import escape
    from rich.progress import Progress

    # One console for the whole process lets bars nest.
    if not get_console().stderr:
        reconfigure(stderr=True)
    with Progress(transient=True, redirect_stdout=False) as bar:
        task = bar.add_task(escape(description), total=total)
        yield lambda amount: bar.advance(task, amount)
