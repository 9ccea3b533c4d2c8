"""Freeze what the networks that no demo store holds predict from fixed weights.

    python tests/stores/networks.py

Their stored weights are too large to commit, so each is made from its name and shape.
"""

import json
import zlib
from pathlib import Path

import numpy as np

from featurestore.training.encoding import Batch, Encoding, Scale
from featurestore.training.examples import Input
from featurestore.training.model_files import FORMAT_VERSION
from featurestore.training.models import model_class


def scale(width):
    return Scale([0.0] * width, [1.0] * width, [-9.0] * width, [9.0] * width)


ENCODING = Encoding(
    [
        Input("x", "number", ("x_prev", "x"), (-1, 0)),
        Input("tag", "category", ("tag_prev", "tag"), (-1, 0)),
        Input("v", "vector", ("v",), (0,)),
    ],
    {"x": scale(1), "v": scale(3)},
    {"tag": ["a", "b"]},
    scale(2),
)
WORDS = Batch(
    np.float32([[np.nan, 1], [1, -2], [-2, 0.5]]),
    np.array([[0, 2], [2, 3], [3, 1]]),
    np.eye(3, dtype=np.float32),
    np.zeros(3, int),
    np.zeros((3, 2), np.float32),
)


def predictions(name, shapes):
    model = model_class(name)(ENCODING)
    model.restore(
        {
            key: np.random.RandomState(zlib.crc32(key.encode())).uniform(-0.2, 0.2, shape)
            for key, shape in shapes.items()
        }
    )
    return model.predict(WORDS).ravel().tolist()


if __name__ == "__main__":
    frozen = {}
    for name in ("talep", "bilstm"):
        weights = model_class(name)(ENCODING).build().state_dict()
        shapes = {key: list(value.shape) for key, value in weights.items()}
        frozen[name] = {"shapes": shapes, "predictions": predictions(name, shapes)}
    with Path(__file__).with_name(f"networks-{FORMAT_VERSION}.json").open("x") as file:
        json.dump(frozen, file)
