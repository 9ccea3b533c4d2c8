import json
import math
import shutil

import pyarrow as pa
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import featurestore
from featurestore import FeaturestoreError
from featurestore.predictors.parser.annotator import COMPLEXITY_COLUMNS, Incremental
from featurestore.predictors.parser.network import entropy_bits
from featurestore.predictors.parser.training import Training

pytestmark = pytest.mark.slow

COMPLEXITY = [column.name for column in COMPLEXITY_COLUMNS]
WORDS = st.sampled_from(["al", "río", "¡Dámelo", "ya!", "del", "-", "pueblo,", "xyz"]) | st.text(
    st.characters(categories=["L", "M", "N", "P", "S"]), min_size=1, max_size=8
)


@pytest.fixture(scope="module")
def model(spanish, tmp_path_factory):
    """A parser that knows its two sentences by heart."""
    folder = tmp_path_factory.mktemp("parser")
    (folder / "twice.conllu").write_bytes(spanish.read_bytes() * 2)
    featurestore.train_parser(folder / "twice.conllu", model=folder / "model", epochs=100)
    return folder / "model"


@pytest.fixture(scope="module")
def annotate(spanish, tmp_path_factory):
    """Run a parser that is half trained, so that its entropies move with all that it sees."""
    model = tmp_path_factory.mktemp("unsure")
    featurestore.train_parser(spanish, model=model, epochs=40)
    annotator = Incremental(None, lambda: model)

    def run(*sentences):
        rows = [
            {"text_id": str(text), "sentence_no": 1, "word_no": n, "word": word, "language": "es"}
            | {"space_after": True}
            for text, words in enumerate(sentences)
            for n, word in enumerate(words, 1)
        ]
        return pa.table(annotator.annotate(pa.RecordBatch.from_pylist(rows))).to_pylist()

    return run


def test_contractions_and_clitics_give_one_row_a_word(model, ingest, stored, cli):
    ingest("Vamos al río del pueblo. ¡Dámelo ya!")
    assert cli("annotate", "incremental", "--model", model).code == 0
    assert stored("pos, deprel, head, stack_size, stack_dist") == [
        ("VERB", "root", 0, 1, None),
        ("ADP", "case", 3, 3, 0),  # Vamos a el
        ("NOUN", "obl", 1, 2, 2),  # Vamos río
        ("ADP", "case", 5, 4, 0),  # Vamos río de el
        ("NOUN", "nmod", 3, 3, 2),  # Vamos río pueblo
        ("VERB", "root", 0, 2, 0),  # Dá lo
        ("ADV", "advmod", 6, 2, 1),  # Dá ya
    ]
    assert "up to date" in cli("annotate", "incremental", "--model", model).out


@settings(max_examples=25)
@given(st.lists(WORDS, min_size=1, max_size=8), st.lists(WORDS, max_size=8), st.lists(WORDS))
def test_the_rest_of_a_sentence_changes_no_stack_or_entropy(annotate, start, one, other):
    first = annotate(start + one)[: len(start)]
    second = annotate(start + other, ["río"] * 20, ["ya"])[: len(start)]
    for a, b in zip(first, second, strict=True):
        assert [a[n] for n in COMPLEXITY] == pytest.approx([b[n] for n in COMPLEXITY], abs=1e-5)


def test_earlier_words_do_change_the_entropies(annotate):
    after_noun, after_verb = annotate(["pueblo", "xyz"])[1], annotate(["Vamos", "xyz"])[1]
    for name in ("ent_tag", "ent_morpho", "ent_parser"):
        assert abs(after_noun[name] - after_verb[name]) > 1e-3


@settings(max_examples=25)
@given(st.lists(WORDS, min_size=1, max_size=12))
def test_any_words_get_heads_in_their_sentence_and_consistent_entropies(annotate, words):
    rows = annotate(words)
    assert len(rows) == len(words)
    for number, row in enumerate(rows, 1):
        assert row["head"] in set(range(len(words) + 1)) - {number}
        levels = [row[f"ent_{level}"] for level in ("tok", "tag", "morpho", "parser")]
        assert min(levels) >= 0
        assert row["ent_tok"] <= math.log2(3) + 1e-6
        assert (row["ent_mean"], row["ent_max"]) == pytest.approx((sum(levels) / 4, max(levels)))


def test_a_blank_word_has_no_values_and_shifts_no_other(annotate):
    blank, *rest = annotate(["", "¡Dámelo", "ya!"])
    assert set(blank.values()) == {None}
    plain = annotate(["¡Dámelo", "ya!"])
    assert [row["head"] for row in rest] == [row["head"] and row["head"] + 1 for row in plain]
    assert set(annotate([""])[0].values()) == {None}


def test_entropy_is_in_bits_and_barred_actions_add_none():
    scores = torch.tensor([0.5, 0.25, 0.25, 0.0]).log()
    assert entropy_bits(scores).item() == pytest.approx(1.5)


def test_two_annotators_are_stored_together(model, ingest, stored, conllu, db):
    ingest("¡Dámelo ya!")
    featurestore.annotate_incremental(model=model, db=db)
    assert stored("pos")[1] == ("ADV",)
    featurestore.annotate_conllu(conllu("¡Dámelo/VERB/0/root ya!/INTJ/1/discourse"), db=db)
    assert stored("pos, conllu_pos, incremental_pos, stack_size")[1] == ("INTJ", "INTJ", "ADV", 2)


def test_evaluate_reports_percentages_and_needs_no_store(model, spanish, cli, db):
    scores = json.loads(cli("parser", "evaluate", spanish, "--model", model, "--json").out)
    assert [scores[name] for name in ("upos", "uas", "las", "tokenization_f1")] == [100] * 4
    assert not db.exists()


def test_a_real_spanish_treebank_is_learned(shared, tmp_path, cli):
    folder = shared / "data" / "ud-spanish"
    cli("parser", "train", folder / "es_gsd-ud-dev.conllu.gz", "--model", "es", "--epochs", 2)
    scores = featurestore.evaluate_parser(
        folder / "es_gsd-ud-test.conllu.gz", model=tmp_path / "es"
    )
    # Two epochs show that every level learns. benchmarks/parser.py measures a full training.
    assert scores["upos"] > 85
    assert scores["las"] > 50
    assert scores["tokenization_f1"] > 98


def test_a_seed_gives_the_same_parser_and_dev_files_are_scored(spanish, tmp_path):
    def train(name, seed):
        result = featurestore.train_parser(
            spanish, model=tmp_path / name, dev=spanish, epochs=1, seed=seed
        )
        assert 0 <= result["dev"]["las"] <= result["dev"]["uas"]
        return (tmp_path / name / "parser.safetensors").read_bytes()

    assert train("a", 1) == train("b", 1) != train("c", 2)


def test_a_recipe_trains_a_catalogue_parser_once(
    spanish, tmp_path, ingest, stored, monkeypatch, db
):
    treebank = tmp_path / "data" / "ud-spanish" / "es_gsd-ud-dev.conllu"
    treebank.parent.mkdir(parents=True)
    shutil.copy(spanish, treebank)
    (tmp_path / "study.toml").write_text('corpus = "study"\n[[annotate.incremental]]\n')
    runs, run = [], Training.run
    monkeypatch.setattr(Training, "run", lambda self: runs.append(self) or run(self))
    monkeypatch.setenv("FEATURESTORE_CACHE", str(tmp_path / "cache"))
    ingest("¡Dámelo ya!")
    featurestore.build(["ud-spanish", tmp_path / "study.toml"], data=tmp_path / "data", db=db)
    assert len(runs) == 1
    assert len(stored("stack_size", "stack_size > 0")) == 2

    treebank.write_bytes(spanish.read_bytes() * 2)
    assert featurestore.annotate_incremental(data=tmp_path / "data", db=db).changed
    assert len(runs) == 2


def test_a_language_with_no_treebank_is_told_how_to_train(ingest, db):
    ingest("Hunde bellen.", language="de")
    with pytest.raises(FeaturestoreError, match=r'"de".*parser train'):
        featurestore.annotate_incremental(db=db)


def test_a_folder_that_holds_a_test_file_draws_a_warning(conllu, cli, tmp_path):
    for part in ("train", "test"):
        conllu("Yes/INTJ/0/root", name=f"xx-ud-{part}.conllu")
    train = ["parser", "train", tmp_path, "--model", "m", "--epochs", 1]
    assert "xx-ud-test.conllu is among the training files" in cli(*train).err
    assert "Warning" not in cli(*train, "--include", "*-train.conllu").err


def test_several_roots_are_joined_with_a_warning(conllu, cli):
    file = conllu("Yes/INTJ/0/root no/INTJ/0/root")
    result = cli("parser", "train", file, "--model", "m", "--epochs", 1)
    assert (result.code, "several roots" in result.err) == (0, True)


@pytest.mark.parametrize(
    ("sentence", "options", "message"),
    [
        ("Yes/INTJ/_/_", ["--model", "m"], 'line 1: in this sentence "Yes" has no HEAD'),
        ("Yes/INTJ/0/root", ["--epochs", 0], "--epochs is 0"),
        ("Yes/INTJ/0/root", ["--model", "trees.conllu/m"], "can't be saved"),
    ],
)
def test_training_that_cannot_end_well_does_not_start(conllu, cli, sentence, options, message):
    result = cli("parser", "train", conllu(sentence), *options)
    assert message in result.err
    assert "Epoch" not in result.err


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"format_version": 2}, "Upgrade featurestore"),
        ({"weights_sha256": "0"}, "is not the one"),
        ({"treebanks": 10**12}, "doesn't fit"),
        ({"vocabulary": None}, "not a parser's description"),
        ({"contractions": {"al": []}}, "empty list"),
    ],
)
def test_a_damaged_or_newer_parser_is_refused(model, spanish, tmp_path, change, message):
    description = shutil.copytree(model, tmp_path / "copy") / "parser.json"
    description.write_text(json.dumps(json.loads(description.read_bytes()) | change))
    with pytest.raises(FeaturestoreError, match=message):
        featurestore.evaluate_parser(spanish, model=description.parent)
