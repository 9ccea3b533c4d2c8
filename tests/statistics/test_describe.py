"""`describe`. The figures of Grodner and Gibson's data are R's; the others are worked by hand."""

import json
import shutil
from statistics import mean, stdev

import pytest

import featurestore
from featurestore.presentation.result import result_of
from featurestore.progress import recorded_warnings
from featurestore.store.results import load_run

CRITICAL = "word_position = if(condition = 'objgap', 6, 4)"
SENTENCES = {
    "long": [("The", "subject"), ("cat", "subject"), ("that", "link"), ("slept.", "end")],
    "short": [("A", "subject"), ("kitten", "subject"), ("slept.", "end")],
}
TIMES = {
    "long": {"a": [100, 200, 310, 400], "b": [110, 230, 320, 420], "c": [120, 900, 330, 470]},
    "short": {"a": [150, 250, 500], "b": [160, "", 510], "c": [170, 290, 550]},
}


def figures(results):
    return [value for cell in results["cells"] for value in (cell["n"], cell["mean"], cell["se"])]


def by_hand(*cells):
    found = [(len(cell), mean(cell), stdev(cell) / len(cell) ** 0.5) for cell in cells]
    return pytest.approx([value for cell in found for value in cell])


@pytest.fixture(scope="module")
def template(tmp_path_factory):
    folder = tmp_path_factory.mktemp("describe")
    rows = [
        f"{reader},{condition},1,{condition},{number},{word},{region},{time},{ord(reader) % 3}\n"
        for condition, readers in TIMES.items()
        for reader, times in readers.items()
        for number, ((word, region), time) in enumerate(
            zip(SENTENCES[condition], times, strict=True), 1
        )
    ]
    header = "reader,text_id,item,condition,word_no,word,region,rt,list\n"
    (folder / "times.csv").write_text(header + "".join(rows))
    featurestore.ingest_readings(folder / "times.csv", corpus="c", db=folder / "study.duckdb")
    return folder


@pytest.fixture
def study(template, db):
    return shutil.copy(template / "study.duckdb", db)


@pytest.mark.parametrize(
    ("measure", "within", "expected"),
    [
        ("rawRT", None, [336, 471.360119048, 25.335423844, 336, 369.074404762, 9.670730988]),
        ("rawRT", "subject", [42, 471.360119048, 23.261214459, 42, 369.074404762, 23.261214459]),
        ("log(rawRT)", "subject", [42, 5.945072714, 0.03120940827, 42, 5.821039244, 0.03120940827]),
    ],
)
def test_the_critical_word_of_grodner_and_gibson(shared, measure, within, expected):
    table = shared / "data/grodner-gibson/GrodnerGibson2005E1.csv"
    found = featurestore.describe(
        measure, "condition", within=within, where=CRITICAL, table=table
    ).results
    assert figures(found) == pytest.approx(expected, rel=1e-9)


def test_the_regions_of_grodner_and_gibson(shared, cli):
    table = shared / "data/grodner-gibson/GrodnerGibson2005E1.csv"
    options = (
        "--measure rawRT --by condition,region_position --within subject --sum-by subject,item"
    )
    cells = json.loads(cli("describe", "--table", table, *options.split(), "--json").out)["cells"]
    expected = {"condition": "objgap", "region_position": 4, "n": 42, "sd": 660.393181624}
    assert len(cells) == 12
    assert cells[3] == pytest.approx(expected | {"mean": 1358.627976190, "se": 61.8369414312})


def test_a_factor_between_readers_does_not_count_towards_moreys_correction(tmp_path):
    """With two cells, the error is that of the readers' differences, over the root of 2."""
    times = {"g": [(10, 14), (20, 21), (30, 39)], "h": [(5, 9), (8, 6), (1, 9), (7, 7)]}
    rows = [
        f"{group}{reader},{group},{cell},{time}\n"
        for group, readers in times.items()
        for reader, pair in enumerate(readers)
        for cell, time in enumerate(pair)
    ]
    (table := tmp_path / "t.csv").write_text("who,group,cell,t\n" + "".join(rows))
    cells = featurestore.describe("t", "group,cell", within="who", table=table).results["cells"]
    for cell in cells:
        differences = [second - first for first, second in times[cell["group"]]]
        assert cell["se"] == pytest.approx(stdev(differences) / (2 * len(differences)) ** 0.5)
    between = featurestore.describe("t", "group", within="who", table=table).results
    assert figures(between) == by_hand(*(list(map(mean, pairs)) for pairs in times.values()))


def test_a_region_is_the_sum_of_its_words_or_is_left_out_whole(study):
    featurestore.exclude("reading_time_ms > 800", db=study)
    found = featurestore.describe("reading_time_ms", "condition,region", name="d", db=study).results
    assert found["levels"]["region"] == ["subject", "link", "end"]
    assert figures(found) == by_hand(
        [300, 340], [310, 320, 330], [400, 420, 470], [400, 460], [500, 510, 550]
    )
    assert list(found["left_out"].values()) == [1, 1]
    assert found["words"] == ["The cat", "that", "slept.", "A kitten", "slept."]

    [drawn] = result_of(load_run(study, "d")).figures.values()
    [axes] = drawn.axes
    assert [list(bars.lines[0].get_ydata()) for bars in axes.containers] == [
        [320, 320, 430],
        [430, 520],
    ]
    assert [text.get_text() for text in axes.texts][3:] == ["A kitten", "", "slept."]


def test_a_condition_on_the_measure_never_leaves_half_a_sum(study):
    where = "region = 'subject' AND reading_time_ms < 800"
    found = featurestore.describe(
        "sqrt(reading_time_ms)", "condition", where=where, db=study
    ).results
    assert figures(found) == by_hand([300**0.5, 340**0.5], [400**0.5, 460**0.5])


def test_a_feature_counts_once_however_many_read_the_word(study):
    found = featurestore.describe("length", "region", db=study).results
    assert [(cell["n"], cell["mean"]) for cell in found["cells"]] == [(2, 6.5), (1, 4), (2, 5)]
    assert found["cells"][1]["se"] is None


def test_a_value_of_the_reader_counts_once_or_else_with_a_warning(study):
    assert figures(featurestore.describe("list", db=study).results) == by_hand([1, 2, 0])
    with pytest.raises(featurestore.FeaturestoreError, match="differs within one reader"):
        featurestore.describe("list", "condition", db=study)
    with recorded_warnings() as warnings:
        found = featurestore.describe("list", "condition", unit="word", db=study).results
    assert [cell["n"] for cell in found["cells"]] == [12, 9]
    assert any("list has one value for each reader" in warning for warning in warnings)


def test_too_many_lines_are_refused_and_so_is_a_measure_of_text(template):
    table = template / "times.csv"
    with pytest.raises(featurestore.FeaturestoreError, match="word is not a number"):
        featurestore.describe("word", table=table)
    path = table.with_name("many.csv")
    path.write_text("a,b,t\n" + "".join(f"{a},{a},300\n" for a in range(29)))
    with pytest.raises(featurestore.FeaturestoreError, match="up to 28 lines"):
        featurestore.describe("t", "a,b", table=path, plot=path.with_suffix(".png"))
