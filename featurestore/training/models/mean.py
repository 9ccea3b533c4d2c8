"""The floor: every word gets the training mean."""

import numpy as np

from featurestore.arrays import Floats
from featurestore.training.encoding import Batch
from featurestore.training.models.base import Arrays, Model
from featurestore.training.parts import Part


class Mean(Model):
    """Targets are centred on their training means, so the encoding holds all there is to learn."""

    def fit(self, train: Part, dev: Part | None, seed: int) -> None:
        pass

    def predict(self, batch: Batch) -> Floats:
        return np.zeros((len(batch.sentence), self.encoding.outputs))

    def arrays(self) -> Arrays:
        return {}

    def restore(self, arrays: Arrays) -> None:
        pass
