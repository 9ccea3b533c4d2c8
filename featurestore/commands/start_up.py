"""Sparing the command line the work that its libraries do on the off chance.

This changes the whole process, so a program that imports featurestore is left as it is.
"""

import atexit
import gc
import sys
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import LazyLoader

from featurestore.store.base import engines

# scipy imports every part of numpy, these too, and never uses them.
DEFERRED = ("numpy.f2py", "numpy.testing")


def shorten() -> None:
    """Call it once, before a command's libraries are imported."""
    # By default, searching their many objects for cycles takes a fifth of a short command.
    gc.set_threshold(100_000)
    atexit.register(gc.freeze)
    sys.meta_path.insert(0, _Imports())
    engines.keep_running()


class _Imports:
    def find_spec(
        self, name: str, path: Sequence[str] | None, target: object = None
    ) -> ModuleSpec | None:
        if name == "pandas" and _is_arrow_asking():
            raise ModuleNotFoundError("No module named 'pandas'", name=name)
        if name in DEFERRED and (spec := PathFinder.find_spec(name, path)) and spec.loader:
            spec.loader = LazyLoader(spec.loader)
            return spec
        return None


def _is_arrow_asking() -> bool:
    """Arrow imports pandas to see if a value is one of its objects. Only a plugin's could be."""
    from importlib.metadata import entry_points

    frame = sys._getframe(2)
    while frame.f_back and frame.f_code.co_filename.startswith("<frozen importlib"):
        frame = frame.f_back
    package = frame.f_globals.get("__name__", "").partition(".")[0]
    return package in ("featurestore", "pyarrow") and not entry_points(
        group="featurestore.predictors"
    )
