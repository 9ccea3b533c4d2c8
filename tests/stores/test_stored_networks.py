import json
from pathlib import Path

import pytest
from networks import ENCODING, predictions

from featurestore.training.models import model_class

RELEASED = json.loads(Path(__file__).with_name("networks-1.json").read_text())


@pytest.mark.parametrize("name", RELEASED)
def test_released_weights_predict_what_they_did(name):
    then = RELEASED[name]
    assert predictions(name, then["shapes"]) == pytest.approx(then["predictions"], abs=1e-3)


def test_a_stored_blend_finds_its_members_in_their_places():
    blend = model_class("best")(ENCODING)
    assert [type(member).__name__ for member in blend.members] == ["Bilstm"] * 3 + ["Mlp", "Gbm"]
    assert blend.weights == pytest.approx([0.15, 0.15, 0.15, 0.3, 0.25])
