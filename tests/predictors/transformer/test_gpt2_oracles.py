"""Real models against published values, the wordsprobability package and plain forward passes."""

import csv
from itertools import groupby
from pathlib import Path

import numpy as np
import pytest
import torch
from fixtures.language_models import CORRECTED, PLAIN, load, scores_of

from featurestore.errors import FeaturestoreError
from featurestore.predictors.transformer.loading import Loading, load_pretrained
from featurestore.predictors.transformer.pieces import Text
from featurestore.predictors.transformer.source import find_model
from featurestore.predictors.transformer.windows import Lenses

pytestmark = pytest.mark.slow

GPT2 = "openai-community/gpt2"
OFFSETS = (Path(__file__).parent / "offsets.txt").read_text("utf-8").strip()


@pytest.fixture(scope="module")
def gpt2(unavailable):
    try:
        return load_pretrained(find_model(GPT2), Loading(device="cpu"))
    except FeaturestoreError as error:
        unavailable(f"needs GPT-2: {error}")


@pytest.fixture(scope="module")
def oracle(gpt2, unavailable):
    """wordsprobability's module, and its own copy of the model."""
    try:
        from wordsprobability import main, models
    except ImportError:
        unavailable("needs: pip install --no-deps wordsprobability")
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(models.MODELS["gpt2-small"], "model_name", GPT2)
        loaded = models.get_model("gpt2-small")
        patch.setattr(main, "get_model", lambda name: loaded)
        yield main, loaded


def test_the_revision_is_a_commit(gpt2):
    assert find_model(GPT2, gpt2.source.revision) == gpt2.source
    assert len(bytes.fromhex(gpt2.source.revision)) == 20


def test_uncorrected_surprisal_matches_the_published_values_of_ucl(gpt2, shared):
    with (shared / "data/ucl/all_measures.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    sentences = sorted({row["sentence"] for row in rows})[::8]
    scores = scores_of(gpt2, [text.split() for text in sentences], start_token=False)
    places = [(text, n) for text in sentences for n in range(len(text.split()))]
    nats = dict(zip(places, scores[:, PLAIN] * np.log(2), strict=True))
    rows = [r for r in rows if r["sentence"] in sentences and r["is_multitoken_GPT2"] == "0"]
    assert len(rows) > 150
    ours = [nats[row["sentence"], int(row["context_length"])] for row in rows]
    assert ours == pytest.approx([float(row["s_GPT2"]) for row in rows], abs=1e-3)


@pytest.mark.parametrize("text", [OFFSETS, '"Stop," she said (twice). Nobody — not one — did.'])
def test_corrected_surprisal_matches_wordsprobability(gpt2, oracle, text):
    main, loaded = oracle
    ours = scores_of(gpt2, [text.split()])[:, CORRECTED]

    def theirs():
        nats = main.get_surprisal_per_word(text, "gpt2-small")["surprisal"].to_numpy(float)
        return nats / np.log(2)

    assert ours[1:] == pytest.approx(theirs()[1:], abs=1e-3)
    # Among the pieces that can start a text, it counts the end of the text twice: once as itself
    # and once as the middle of a word. That adds 0.003 bits to a first word.
    assert theirs()[0] - ours[0] == pytest.approx(0.0029, abs=2e-4)
    with pytest.MonkeyPatch.context() as patch:
        masks = loaded.vocab_masks
        patch.setitem(masks, "mid", masks["mid"] - masks["eos"])
        assert ours[0] == pytest.approx(theirs()[0], abs=1e-3)


def test_accents_dashes_and_emoji_leave_ten_words_that_sum_to_the_text(gpt2, oracle):
    scores = scores_of(gpt2, [OFFSETS.split()])
    assert scores.shape[0] == 10
    assert np.isfinite(scores).all()
    ids = oracle[1].tokenizer("<|endoftext|>" + OFFSETS, return_tensors="pt").input_ids
    with torch.inference_mode():
        nats = oracle[1].model(ids, labels=ids).loss.item() * (ids.numel() - 1)
    assert scores[:, PLAIN].sum() == pytest.approx(nats / np.log(2), abs=1e-3)


def test_temperature_layer_and_renyi_match_the_reference_values(shared):
    with (shared / "reference/surprisal/ucl-distilgpt2.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    texts = [list(own) for _, own in groupby(rows, lambda row: row["text_id"])][::10]
    rows = [row for text in texts for row in text]
    words = [[row["word"] for row in text] for text in texts]
    scores = scores_of(load("distilbert/distilgpt2"), words, Lenses([6, 3], [1, 2.5], 0.5))
    _, plain, entropy, _, _, renyi = np.split(scores, 6, axis=1)
    ours = {"surprisal": plain[:, 0], "temperature_2_5": plain[:, 1], "layer_3": plain[:, 2]}
    for name, values in (ours | {"entropy": entropy[:, 0], "renyi_0_5": renyi[:, 0]}).items():
        assert values == pytest.approx([float(row[name]) for row in rows], abs=1e-3)


def test_pythia_reads_chinese_and_detached_punctuation_as_the_readers_saw_them():
    chinese = Text(["我", "喜欢", "读书。", "他", "也", "喜欢。"], [False] * 6)
    words = "The boat drifted to the shore , and nobody saw it .".split()  # noqa: SIM905
    english = Text(words, [word not in ("shore", "it") for word in words])
    bits = scores_of(load("EleutherAI/pythia-70m"), [chinese, english])[:, PLAIN]
    assert [bits[:6].sum(), bits[12], bits[14]] == pytest.approx([87.50, 3.45, 11.48], abs=0.01)
