"""Exclusion by accuracy and by SD, on times small enough to work by hand."""

import json

import pytest

import featurestore
from featurestore.ingest.exclusion_rules import ComputedRules

LEFT_OUT = """
    SELECT reader, reading_time_ms FROM all_readings
    EXCEPT ALL SELECT reader, reading_time_ms FROM readings ORDER BY ALL
"""
# Without 9000, 700 is 1.79 SD from ann's mean. With it, 700 is within half an SD.
ANN = [300, 310, 290, 700, 305, 9000]


def write_reader(folder, name, times, right):
    rows = (
        f"{name},t{n},{'xy'[n % 2]},1,Word,{time},{int(n < right)}\n"
        for n, time in enumerate(times)
    )
    path = folder / f"{name}.csv"
    path.write_text("reader,text_id,condition,word_no,word,rt,correct\n" + "".join(rows))
    return path


def test_rules_follow_later_rules_and_later_files(cli, db, tmp_path):
    def left_out():
        return list(featurestore.open(db).sql(LEFT_OUT))

    featurestore.ingest_readings(write_reader(tmp_path, "ann", ANN, 6), corpus="c", db=db)
    cli("exclude", "--accuracy-below", 0.8, "--trim-sd", 1.5, "--measure", "reading_time_ms")
    assert left_out() == [("ann", 9000)]

    results = json.loads(cli("exclude", "reading_time_ms > 5000", "--json").out)
    assert left_out() == [("ann", 700), ("ann", 9000)]
    trimmed = "reading_time_ms is beyond 1.5 SD by reader"
    assert results["by_condition"] == [
        {"condition": "x", "rows": 3, "excluded": {}},
        {"condition": "y", "rows": 3, "excluded": {trimmed: 1, "reading_time_ms > 5000": 1}},
    ]

    # Four right of five is not below 0.8, and times that are all alike have no outlier.
    later = [
        write_reader(tmp_path, "bob", [300.1] * 5, 4),
        write_reader(tmp_path, "cy", [400, 500], 1),
    ]
    featurestore.ingest_readings(later, db=db)
    assert left_out()[2:] == [("cy", 400), ("cy", 500)]

    cli("exclude", "--clear", "--accuracy-below", 0.8, "--where", "condition = 'x'")
    assert {reader for reader, _ in left_out()} == {"bob"}


@pytest.mark.parametrize(
    ("options", "fix"),
    [
        ({"accuracy_below": 80}, "such as 0.8"),
        ({"trim_sd": 2.5}, "--measure"),
        ({"trim_sd": float("nan"), "measure": "gaze_ms"}, "above 0"),
        ({"measure": "gaze_ms"}, "for --trim-sd"),
        ({"where": "item = 1"}, "give it alone"),
    ],
)
def test_half_a_rule_is_refused(options, fix):
    with pytest.raises(featurestore.FeaturestoreError, match=fix):
        ComputedRules(**options).worded()
