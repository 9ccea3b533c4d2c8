import numpy as np
import pyarrow as pa
import pytest
import torch

from featurestore.training.encoding import fit_encoding
from featurestore.training.examples import Chunks, Input, Words
from featurestore.training.experiment import predict_part
from featurestore.training.model_files import load_model, model_bytes
from featurestore.training.models import model_class, talep
from featurestore.training.models.glove import cooccurrences, glove
from featurestore.training.parts import Part

pytestmark = pytest.mark.slow

WORDS = 900
SENTENCE = np.arange(WORDS) // 6
INPUTS = [
    Input("x", "number", ("x",), (0,)),
    Input("tag", "category", ("tag",), (0,)),
    Input("v", "vector", ("v",), (0,)),
]


@pytest.fixture(scope="module")
def part():
    """Simulated words with a target for each kind of input, and missing values throughout."""
    random = np.random.default_rng(0)
    x, tag = random.normal(size=WORDS), random.integers(3, size=WORDS)
    vectors = random.normal(size=(WORDS, 1)) + random.normal(0, 0.1, (WORDS, 8))
    absent = random.random(WORDS) < 0.1
    targets = np.column_stack([np.where(absent, 2, x), tag, vectors.mean(1) * ~absent])
    targets[random.random(targets.shape) < 0.2] = np.nan
    table = pa.table(
        {
            "x": pa.array(x, mask=absent),
            "tag": tag.astype(str),
            "v": pa.FixedSizeListArray.from_arrays(vectors.ravel(), 8, mask=pa.array(absent)),
        }
    )
    chunks, words = Chunks(table.to_batches(), SENTENCE, 1e9), Words(SENTENCE, SENTENCE, targets)
    encoding = fit_encoding(INPUTS, chunks, words, SENTENCE < 110, SENTENCE)
    return lambda rows: Part(chunks, words, encoding, rows)


@pytest.mark.parametrize("name", ["mlp", "talep", "linear", "gbm", "bilstm", "best"])
def test_a_model_learns_each_kind_of_input_and_survives_storage(name, part, monkeypatch):
    monkeypatch.setattr(talep, "HIDDEN", 64)
    monkeypatch.setattr("featurestore.training.models.network.MINIMUM_STEPS", 16)
    monkeypatch.setattr("featurestore.training.models.gbm.MOST_TREES", 300)
    for network in ("mlp", "talep", "linear", "bilstm"):
        monkeypatch.setattr(
            model_class(network), "epochs", 30 if name in ("bilstm", "talep") else 12
        )
    train, dev, test = part(SENTENCE < 110), part(SENTENCE // 10 == 11), part(SENTENCE >= 120)
    model = model_class(name)(train.encoding)
    model.fit(train, dev, seed=0)

    predicted, observed = predict_part(model, test), test.words.targets[test.rows]
    floor = np.nanmean(abs(observed - np.nanmean(observed, 0)), 0)
    assert (np.nanmean(abs(predicted - observed), 0) < floor / 3).all()
    restored = load_model(model_bytes(model), "run")
    np.testing.assert_array_equal(predict_part(restored, test), predicted)
    # A sentence's prediction doesn't depend on those that share its batch.
    np.testing.assert_allclose(
        predict_part(model, part(SENTENCE == 121)), predicted[6:12], atol=1e-4
    )


def test_talep_has_the_papers_layers(part):
    module = talep.TalepModule(part(SENTENCE >= 0).encoding)
    shapes = [tuple(layer.weight.shape) for layer in module.layers if hasattr(layer, "weight")]
    assert shapes == [(1600, 3 * 128), (1600, 1600), (3, 1600)]
    assert [(lstm.input_size, lstm.bidirectional) for lstm in module.lstms] == [
        (2, True),
        (64, True),
        (8, True),
    ]


def test_talep_starts_form_from_the_glove_vectors_of_the_training_words(monkeypatch):
    sentence, rows = np.array([0, 0, 1, 1, 2, 2]), np.arange(6) < 4
    chunks = Chunks(pa.table({"form": list("ababaa")}).to_batches(), sentence, 1e9)
    words = Words(sentence, sentence, np.arange(6.0)[:, None])
    form = Input("form", "category", ("form",), (0,))
    encoding = fit_encoding([form], chunks, words, rows, sentence)
    monkeypatch.setattr(talep, "glove", lambda counts, width: torch.tensor(counts.sum()))
    model = talep.Talep(encoding)
    module = model.build()
    model.initialise(module, Part(chunks, words, encoding, rows))
    assert (module.embeddings[0].weight == 4).all()  # a and b, both ways, in two sentences


def test_cooccurrences_fall_with_distance_and_stop_at_the_sentence():
    counts = cooccurrences([(np.array([0, 1, 2, 0]), np.array([0, 0, 0, 1]))], 3)
    assert counts.toarray().tolist() == [[0, 1, 0.5], [1, 0, 1], [0.5, 1, 0]]


def test_glove_puts_words_of_the_same_sentences_together():
    random = np.random.default_rng(0)
    sentence = np.arange(4000) // 8
    code = random.integers(5, size=4000) + 5 * (sentence % 2)
    code[::40] = random.integers(10, size=100)
    torch.manual_seed(0)
    vectors = torch.nn.functional.normalize(glove(cooccurrences([(code, sentence)], 10), 64))
    cosines = vectors @ vectors.T
    assert min(cosines[:5, :5].min(), cosines[5:, 5:].min()) > cosines[:5, 5:].max()
