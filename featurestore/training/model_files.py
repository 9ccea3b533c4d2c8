"""A trained model as one safetensors file, with its encoding as JSON. Loading runs no code."""

import json

import numpy as np
from safetensors import SafetensorError
from safetensors.numpy import load, save

from featurestore.errors import FeaturestoreError
from featurestore.training.encoding import Encoding
from featurestore.training.models import model_class
from featurestore.training.models.base import Model

FORMAT_VERSION = 1
HEADER = "featurestore.json"


def model_bytes(model: Model) -> bytes:
    header = {
        "format_version": FORMAT_VERSION,
        "model": type(model).__name__.lower(),
        "encoding": model.encoding.to_json(),
    }
    arrays = {name: np.ascontiguousarray(array) for name, array in model.arrays().items()}
    return save(arrays | {HEADER: np.frombuffer(json.dumps(header).encode(), np.uint8)})


def load_model(content: bytes, run: str) -> Model:
    """The inverse of `model_bytes`. `run` is the name that errors give."""
    try:
        arrays = load(content)
        header = json.loads(arrays.pop(HEADER).tobytes())
        if header["format_version"] > FORMAT_VERSION:
            raise FeaturestoreError(
                f'The model of "{run}" has format version {header["format_version"]}, and this '
                f"featurestore reads up to {FORMAT_VERSION}. Upgrade featurestore."
            )
        model = model_class(header["model"])(Encoding.from_json(header["encoding"]))
        model.restore(arrays)
    except (SafetensorError, KeyError, TypeError, ValueError, RuntimeError) as error:
        raise FeaturestoreError(
            f'The model of "{run}" is damaged ({error}). Train it again.'
        ) from error
    return model
