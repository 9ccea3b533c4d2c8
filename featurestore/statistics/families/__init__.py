"""The families of a model's response. Each file here but `base` is one, named as in --family."""

import pkgutil
from importlib import import_module

from featurestore.errors import choose
from featurestore.statistics.families.base import Family

NAMES = [module.name for module in pkgutil.iter_modules(__path__) if module.name != "base"]


def family_named(name: str) -> Family:
    """The `FAMILY` of the file of that name."""
    return import_module(f"{__name__}.{choose('family', name, NAMES)}").FAMILY
