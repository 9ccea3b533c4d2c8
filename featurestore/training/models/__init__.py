"""The models that `--model` names. Each is imported on use, as torch takes seconds to load."""

from importlib import import_module
from typing import TYPE_CHECKING

from featurestore.errors import choose
from featurestore.presentation.citations import cite

if TYPE_CHECKING:
    from featurestore.training.models.base import Model

DEFAULT_MODEL = "mlp"
MODELS = {  # as the methods tell of them
    "mlp": "an ensemble of small feed-forward networks",
    "talep": f"the TALEP network {cite('dary2021')}",
    "linear": "a linear model",
    "mean": "the training mean",
    "gbm": "boosted trees (LightGBM)",
    "bilstm": "a bi-LSTM over the sentence",
    "best": "a blend of networks and boosted trees",
}


def model_name(name: str) -> str:
    """The known spelling of a model's name."""
    known = choose("model", name, (*MODELS, "default"))
    return DEFAULT_MODEL if known == "default" else known


def model_class(name: str) -> "type[Model]":
    """The class `Gbm` of the module `gbm`, and so on."""
    name = model_name(name)
    return getattr(import_module(f"{__name__}.{name}"), name.capitalize())
