"""`score lm`, from a text and a model to columns."""

import json

import numpy as np
import pytest
import torch
from fixtures.language_models import SMALL, Plain

import featurestore
from featurestore.predictors.transformer.network import Network
from featurestore.predictors.transformer.predictor import LanguageModel, LmOptions
from featurestore.predictors.transformer.surprisal import WordScorer

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tiny_model):
    return tiny_model()


def test_with_sentence_context_a_repeated_sentence_scores_the_same(cli, add_text, column, folder):
    add_text("Ab ba. Ab ba.")
    cli("score", "lm", "--name", "s", "--model", folder, "--context", "sentence")
    cli("score", "lm", "--name", "t", "--model", folder)
    sentence, text = column("s_surprisal_bits"), column("t_surprisal_bits")
    assert sentence[2:] == pytest.approx(sentence[:2], abs=1e-5)
    assert text[:2] == pytest.approx(sentence[:2], abs=1e-5)
    assert text[2] != pytest.approx(sentence[2], abs=1e-2)


def test_without_a_start_token_first_words_are_null(cli, add_text, column, folder):
    add_text("ab ba", "b")
    run = cli("score", "lm", "--name", "m", "--model", folder, "--no-start-token", "--json")
    assert [rank is None for rank in column("m_rank")] == [True, False, True]
    assert json.loads(run.out)["coverage"]["m_pieces"] == 1


def test_warnings_name_missing_punctuation_and_unknown_characters(cli, add_text, folder):
    add_text("ab ba")
    warnings = cli("score", "lm", "--name", "m", "--model", folder).err
    assert "no punctuation" in warnings
    assert "characters" not in warnings
    add_text("ab ba.”")
    warnings = cli("score", "lm", "--name", "m", "--model", folder).err
    assert "no punctuation" not in warnings
    assert '"ba.”", have characters' in warnings


def test_an_interrupted_run_resumes_at_the_next_text(db, add_text, column, folder, monkeypatch):
    add_text("a b", "b a", "ab ab")
    featurestore.score_lm(name="whole", model=folder, db=db)
    scored, score = [], WordScorer.score

    def interrupted_once(self, texts):
        scored.append(str(texts[0]))
        if len(scored) == 2:
            raise KeyboardInterrupt
        return score(self, texts)

    monkeypatch.setattr(LanguageModel, "batch_words", 1)
    monkeypatch.setattr(WordScorer, "score", interrupted_once)
    with pytest.raises(KeyboardInterrupt):
        featurestore.score_lm(name="m", model=folder, db=db)
    featurestore.score_lm(name="m", model=folder, db=db)
    assert scored == ["a b", "b a", "b a", "ab ab"]
    assert column("m_surprisal_bits") == pytest.approx(column("whole_surprisal_bits"), abs=1e-5)


def test_a_changed_model_runs_again_and_a_changed_batch_does_not(db, add_text, tiny_model):
    add_text("a b")
    folder = tiny_model()
    first = featurestore.score_lm(name="m", model=folder, db=db)
    assert not featurestore.score_lm(name="m", model=folder, batch_pieces=7, db=db).changed
    (folder / "config.json").write_text(
        (folder / "config.json").read_text().replace("1e-05", "0.1")
    )
    second = featurestore.score_lm(name="m", model=folder, db=db)
    assert second.changed
    assert second.results["revision"] != first.results["revision"]


def test_the_new_columns_and_the_perplexity(cli, add_text, column, folder):
    add_text("ab a b")
    options = ["--temperature", 0.5, "--renyi", 1, "--top", 2, "--json"]
    results = json.loads(cli("score", "lm", "--name", "m", "--model", folder, *options).out)
    assert results["perplexity"] == pytest.approx(2 ** np.mean(column("m_surprisal_bits")))
    assert column("m_renyi_bits") == column("m_entropy_bits")
    assert all(np.greater_equal(column("m_top1_p"), column("m_top2_p")))
    assert all(word.strip("ab") == "" for word in column("m_top2_word"))


def test_a_prefix_is_text_or_a_column_and_is_only_context(db, add_text, column, folder):
    add_text("ab a", "b ba", "bb a ab a")
    featurestore.score_lm(name="plain", model=folder, db=db)
    plain = column("plain_surprisal_bits")
    featurestore.score_lm(name="text", model=folder, prefix="bb a", db=db)
    assert column("text_surprisal_bits")[:2] == pytest.approx(plain[6:], abs=1e-5)
    for titled, expected in (("1", plain[6:]), ("3", plain[:2])):
        sql = f"SELECT token_id, CASE text_id WHEN '{titled}' THEN 'bb a' END AS title FROM tokens"
        featurestore.define_set("titles", sql=sql, db=db)
        featurestore.score_lm(name="own", model=folder, prefix="title", db=db)
        assert column("own_surprisal_bits")[:4] == pytest.approx(expected + plain[2:4], abs=1e-5)


def test_sixteen_bits_warn_with_the_error_that_they_really_have(cli, add_text, column, folder):
    add_text("ab a b", "ba b")
    cli("score", "lm", "--name", "wide", "--model", folder)
    run = cli("score", "lm", "--name", "m", "--model", folder, "--precision", "bfloat16", "--json")
    errors = np.abs(np.subtract(column("m_surprisal_bits"), column("wide_surprisal_bits")))
    expected = {"mean": errors.mean(), "largest": errors.max(), "words": 5}
    assert json.loads(run.out)["rounding_error_bits"] == pytest.approx(expected, abs=1e-5)
    assert "In bfloat16, surprisal differs" in run.err


def test_a_head_in_float32_keeps_large_logits_apart(db, add_text, column, tiny_model):
    folder = tiny_model("llama", "phi", **SMALL, tie_word_embeddings=False)
    network = Plain(folder).network
    torch.nn.init.constant_(network.lm_head.bias, 1024)  # where bfloat16 has steps of 8
    network.to(torch.bfloat16).save_pretrained(folder)
    add_text("ab a b")
    done = featurestore.score_lm(name="m", model=folder, precision="bfloat16", db=db)
    assert done.results["rounding_error_bits"]["largest"] < 0.05


@pytest.mark.parametrize(
    ("owner", "method", "fix"),
    [
        (torch.nn.Module, "to", "GB. Use --precision bfloat16"),
        (Network, "states", "--batch-pieces"),
    ],
)
def test_a_simulated_lack_of_memory_gets_one_message(
    cli, add_text, folder, monkeypatch, owner, method, fix
):
    def full(*_):
        raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")

    add_text("a b")
    monkeypatch.setattr(owner, method, full)
    run = cli("score", "lm", "--name", "m", "--model", folder)
    assert run.code == 1
    assert "ran out of memory" in run.err
    assert fix in run.err


def test_only_runs_whose_values_changed_have_other_settings_than_in_the_first_release(
    folder, tiny_model
):
    def settings(model, **options):
        return LanguageModel(LmOptions(name="m", model=model, **options), "c").settings

    released = {
        "model",
        "revision",
        "context",
        "start_token",
        "window_pieces",
        "least_context",
        "precision",
    }
    assert settings(folder).keys() == settings(folder, temperature=1).keys() == released
    assert json.dumps(settings(folder, temperature=2)) == json.dumps(
        settings(folder, temperature=2.0)
    )
    assert settings(folder, precision="bfloat16").keys() > released
    assert settings(tiny_model(architecture="xglm", ffn_dim=8)).keys() > released


def test_a_point_of_a_sweep_is_what_scoring_that_setting_gives(
    cli, db, add_text, column, tiny_model, monkeypatch
):
    add_text("ab a bba b aabb", "ba b aab")
    folder, passes, states = tiny_model(num_hidden_layers=2), [], Network.states
    featurestore.score_lm(name="m", model=folder, layer=1, temperature=1.5, db=db)
    monkeypatch.setattr(Network, "states", lambda *given: passes.append(given) or states(*given))
    grid = ["--temperatures", "1-2:0.5", "--layers", "1,2,-1", "--against", "length"]
    results = json.loads(cli("sweep", "--model", folder, *grid, "--json").out)
    r = np.corrcoef(column("m_surprisal_bits"), column("length"))[0, 1]
    assert results["curve"][1] == {"layer": 1, "temperature": 1.5, "r": pytest.approx(r)}
    assert (len(results["curve"]), len(passes)) == (6, 1)
    assert (db.parent / f"{results['run']}.png").read_bytes().startswith(b"\x89PNG")
    with pytest.raises(featurestore.FeaturestoreError, match="add --temperatures or --layers"):
        featurestore.sweep(model=folder, against="length", db=db)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--context", "0"], "Give text, sentence"),
        (["--window-pieces", 25], "at most 24"),
        (["--least-context", 24], "room for 23"),
        (["--batch-pieces", 0], "from 1 up"),
        (["--temperature", 0], "from 0.01 to 1000"),
        (["--renyi", "nan"], "from 0 to 1000"),
        (["--layer", 2], "has no layer 2"),
        (["--device", "abacus"], "--device cpu"),
        (["--revision", "main"], "has no --revision"),
        (["--model", "."], "has no config.json"),
        (["--model", "./models/absent"], "neither a model's folder"),
    ],
)
def test_a_mistake_gets_one_message(cli, add_text, folder, arguments, message):
    add_text("a b")
    run = cli("score", "lm", "--name", "m", "--model", folder, *arguments)
    assert run.code == 1
    assert message in run.err
