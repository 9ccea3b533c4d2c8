"""Sparing the command line the work that its libraries do on the off chance.

This changes the whole process, so a program that imports featurestore is left as it is.
"""

import atexit
import gc
import os
import sys
import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cache
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import LazyLoader

from featurestore.store.base import engines

# scipy imports every part of numpy, these too, and never uses them.
DEFERRED = ("numpy.f2py", "numpy.testing")
SECONDS_WITHOUT_COLLECTING = 5


@contextmanager
def shortened() -> Iterator[None]:
    """Around the whole of a process's one command, before its libraries are imported."""
    # Searching the libraries' many objects for cycles would take a fifth of a short command.
    gc.disable()
    timer = threading.Timer(SECONDS_WITHOUT_COLLECTING, gc.enable)
    timer.daemon = True
    timer.start()
    # Idle, each thread of OpenBLAS spins for 2 to this power of cycles before it sleeps.
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "20")
    sys.meta_path.insert(0, _Imports())
    engines.keep_running()
    atexit.register(_leave)  # first, so that it runs after the libraries' own
    try:
        yield
    except BaseException as error:
        # A plugin may count on Python to close its files.
        is_done = isinstance(error, SystemExit) and not error.code
        if not is_done or "featurestore.predictors.plugins" in sys.modules:
            atexit.unregister(_leave)
        raise


def _leave() -> None:
    """End without freeing each object in turn. By now, a command has closed its files."""
    with suppress(OSError, ValueError):  # Python will say that the output could not be written
        sys.stdout.flush()
        sys.stderr.flush()
        os._exit(0)


class _Imports:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        # Arrow imports pandas to see whether a value is one of its objects. Only a plugin's can be.
        if name == "pandas" and _importer() in ("featurestore", "pyarrow") and not _has_plugins():
            raise ModuleNotFoundError("No module named 'pandas'", name=name)
        if name in DEFERRED and (spec := PathFinder.find_spec(name, path)) and spec.loader:
            spec.loader = LazyLoader(spec.loader)
            return spec
        return None


def _importer() -> str:
    """The package whose code is running. Arrow's compiled code counts as its caller's."""
    frame = sys._getframe(2)
    while frame.f_back and frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    return str(frame.f_globals.get("__name__", "")).partition(".")[0]


@cache
def _has_plugins() -> bool:
    from importlib.metadata import entry_points

    return bool(entry_points(group="featurestore.predictors"))
