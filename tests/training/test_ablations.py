import pytest

import featurestore
from featurestore.presentation.tables import as_csv, as_latex
from featurestore.training.ablation import variants_of
from featurestore.training.examples import Input
from featurestore.training.experiment import Experiment

GROUPS = {"length": "raw", "frequency": "frequencies", "eos": "raw", "pos": "linguistic"}
INPUTS = [Input(name, "number", (name,), (0,), group) for name, group in GROUPS.items()]


def described(ablation):
    return [
        (row.label, " ".join(row.features), row.against and row.against.label)
        for row in variants_of(ablation, INPUTS)
    ]


def test_individual_adds_each_feature_to_frequency_and_length():
    assert described("individual") == [
        ("frequency + length", "length frequency", None),
        ("+ eos", "length frequency eos", "frequency + length"),
        ("+ pos", "length frequency pos", "frequency + length"),
        ("all", "length frequency eos pos", "frequency + length"),
    ]


def test_cumulative_tests_each_group_against_those_before_it():
    assert described("cumulative") == [
        ("raw", "length eos", None),
        ("+ frequencies", "length frequency eos", "raw"),
        ("+ linguistic", "length frequency eos pos", "+ frequencies"),
    ]


def test_a_row_with_part_of_a_group_says_which_part(demo):
    options = {"target": "gaze_ms", "model": "mean", "ablate": "cumulative", "db": demo}
    result = featurestore.train("length,frequencies", **options)
    rows = result.tables[-1].for_people
    assert [row["features"] for row in rows] == ["raw (length)", "plus frequencies"]
    assert as_csv(rows).startswith("features,MAE,change,p\n")
    assert "'" not in as_csv(rows)
    assert [row.name for row in result.ablation] == ["raw", "+ frequencies"]
    assert as_latex(rows).startswith(r"\begin{tabular}{lrrr}")


def test_only_a_feature_that_matters_is_marked_and_only_on_its_measure(study, unsaved):
    features = "length@010,eos@010,zipf@100,sent_id,text_id"
    result = featurestore.train(features, model="gbm", ablate="leave-one-out", folds=3, db=study)
    rows = {row.name: row for row in result.ablation}
    assert rows["all"].mae == result.mae
    assert rows["without length"].significant["gaze_ms"]
    assert rows["without eos"].significant["total_ms"]
    # One word in six is a sentence's last, and is 100 ms off without the feature.
    assert rows["without eos"].difference["total_ms"] == pytest.approx(100 / 6, rel=0.35)
    assert abs(rows["without eos"].difference["gaze_ms"]) < 2
    for name in ("without sent_id", "without text_id"):
        assert "carries nothing" in rows[name].note
        assert (rows[name].difference["mean"], rows[name].p["mean"]) == (0, None)


def test_the_table_shows_the_spread_over_seeds_and_says_what_carries_nothing(study, cli):
    arguments = ["--features", "eos,text_id", "--model", "gbm", "--target", "total_ms"]
    printed = cli("train", *arguments, "--ablate", "individual", "--seeds", "2").out
    [row] = [line for line in printed.splitlines() if line.strip().startswith("plus eos")]
    assert "±" in row
    assert "frequency + length" in printed
    assert "text_id carries nothing here" in printed


def test_a_stopped_ablation_resumes_unless_the_data_changed(study, monkeypatch):
    options = {"model": "gbm", "ablate": "leave-one-out", "target": "gaze_ms", "db": study}
    query = "SELECT token_id, word_no % {} AS mine FROM tokens"
    featurestore.define_set("own", sql=query.format(2), db=study)
    whole = featurestore.train("length,eos,mine", **options)
    fit, fits, stop_at = Experiment.fit, [], 2

    def counted(experiment, features, seed):
        if len(fits) == stop_at:
            raise KeyboardInterrupt
        fits.append(",".join(features))
        return fit(experiment, features, seed)

    def stop():
        nonlocal stop_at
        fits.clear()
        stop_at = 2
        with pytest.raises(KeyboardInterrupt):
            featurestore.train("length,eos,mine", **options)
        fits.clear()
        stop_at = None

    monkeypatch.setattr(Experiment, "fit", counted)
    stop()
    assert featurestore.train("length,eos,mine", **options) == whole
    assert fits == ["length,eos", "length,eos,mine"]
    assert not study.with_name("study.duckdb.work").exists()

    stop()
    featurestore.define_set("own", sql=query.format(3), db=study)
    featurestore.train("length,eos,mine", **options)
    assert len(fits) == 4
