"""The report, in a real browser."""

import os
import re
import shutil

import numpy as np
import polars as pl
import pytest
from selenium import webdriver
from selenium.webdriver.common.action_chains import ActionChains
from selenium.webdriver.support.ui import Select

import featurestore
from featurestore.report import tables
from featurestore.report.comparison_figures import binned_means
from featurestore.statistics.noise_ceiling import noise_ceilings

HOSTILE = [
    "</script><script>document.title='run'</script>",
    "<img/src=x/onerror=alert(1)>",
    "$\\bad{$",
    "<!--",
]


@pytest.fixture(scope="module")
def folder(tmp_path_factory, demo_template):
    folder = tmp_path_factory.mktemp("report")
    db = shutil.copy(demo_template, folder / "study.duckdb")
    (folder / "odd.txt").write_text(" ".join(HOSTILE + ["word"] * 1000))
    featurestore.ingest_text(folder / "odd.txt", corpus="demo", db=db)
    featurestore.exclude("gaze_ms > 500", db=db)
    featurestore.ingest_ngrams([folder / "odd.txt"], name="tiny", order=2, db=db)
    featurestore.score_ngram(name="kn", counts="tiny", smoothing="kneser-ney", cache=True, db=db)
    featurestore.train(
        "raw,frequencies", target="gaze_ms", model="linear", ablate="cumulative", name="abl", db=db
    )
    featurestore.compare(
        baseline="gaze_ms ~ length + (1|reader)", add=["cloze_logit"], name="cmp", db=db
    )
    featurestore.write_report(
        folder / "report.html", tables=folder / "t", plots=folder / "p", plot_formats=["svg"], db=db
    )
    return folder


@pytest.fixture(scope="module")
def page(folder, unavailable):
    browser, driver = shutil.which("chromium"), shutil.which("chromedriver")
    if not (browser and driver):
        unavailable("needs chromium and chromedriver")
    options = webdriver.ChromeOptions()
    options.binary_location = browser
    for flag in ("headless", "disable-gpu", "disable-quic", "no-first-run", "disable-sync"):
        options.add_argument(f"--{flag}")
    for flag in ("background-networking", "component-update"):
        options.add_argument(f"--disable-{flag}")
    options.add_argument("--host-resolver-rules=MAP * ~NOTFOUND")
    if hasattr(os, "geteuid") and os.geteuid() == 0:
        options.add_argument("--no-sandbox")
    with webdriver.Chrome(options, webdriver.ChromeService(driver)) as page:
        page.set_window_size(1200, 1000)
        page.get((folder / "report.html").as_uri())
        yield page


def pick(page, menu, label):
    Select(page.find_element("css selector", menu)).select_by_visible_text(label)


def words(page):
    spans = "[...document.querySelectorAll('.word')]"
    return page.execute_script(f"return {spans}.map(w => [w.textContent, w.style.background])")


def test_words_are_shaded_by_the_chosen_column(page):
    pick(page, ".text", "bees")
    pick(page, ".column", "length")
    shades = dict(words(page))
    assert shades["bee"] == shades["has"] != shades["flowers"]
    pick(page, ".column", "eos")
    shades = dict(words(page))
    assert shades["bee"] == shades["flowers"] != shades["go."]


def test_hovering_gives_the_values_and_the_cloze_answers(page):
    pick(page, ".text", "bees")
    ActionChains(page).move_to_element(page.find_elements("css selector", ".word")[5]).perform()
    tip = page.find_element("id", "tip").text
    assert tip.startswith("flowers word 6 of bees")
    assert re.search(r"^length\s+7$", tip, re.MULTILINE)
    assert re.search(r"Cloze answers: \w+ ×\d+", tip)


def test_markup_in_a_word_shows_as_text_and_a_long_text_has_pages(page):
    pick(page, ".text", "odd, words 1–900")
    assert [word for word, _ in words(page)[:4]] == HOSTILE
    page.find_element("css selector", ".forward").click()
    assert len(words(page)) == 104
    assert page.title == "study"
    assert page.get_log("browser") == []


def test_the_page_needs_nothing_else_and_has_every_part(page, folder):
    assert page.execute_script("return performance.getEntriesByType('resource').length") == 0
    assert (
        page.execute_script("return [...document.images].filter(i => i.naturalWidth).length") == 5
    )
    text = page.find_element("tag name", "body").text
    for part in ("Simulated data", "Coverage", "Noise ceiling", "abl (ablation)", "cmp (compare)"):
        assert part in text
    assert {path.suffix for path in (folder / "t").iterdir()} == {".csv", ".md", ".tex"}
    assert len(list((folder / "p").glob("*.svg"))) == 5


def test_the_methods_come_from_the_provenance_with_their_bibtex(page):
    methods = page.find_element("css selector", ".methods").text
    for fact in (
        "gaze_ms > 500",
        "2-gram model of tiny",
        "Kneser-Ney",
        "0.00015",
        "V = 200",
        "(1|reader)",
        "Holm",
        "log10",
    ):
        assert fact in methods
    keys = re.findall(r"@\w+\{(\w+),", page.find_element("tag name", "pre").text)
    assert keys == ["wordfreq", "bianchi2020", "chen1998"]


def test_the_noise_ceiling_recovers_a_known_reliability():
    """With variances 1 (words) and 4 (noise), 12 readers give a reliability of 1 / (1 + 4/12)."""
    chance = np.random.default_rng(0)
    times = chance.normal(size=(3000, 1)) + 2 * chance.normal(size=(3000, 12))
    word, reader = np.indices(times.shape)
    readings = pl.DataFrame(
        {"token_id": word.ravel(), "reader": reader.ravel(), "t": times.ravel()}
    )
    [row] = noise_ceilings(readings, ["t"])
    assert row["ceiling R²"] == pytest.approx(0.75, abs=0.02)
    assert noise_ceilings(readings.filter(reader=0), ["t"]) == []


def test_exported_tables_keep_text_as_text():
    rows = [{"term": "=a|b_\\c%", "t": -1.23456}]
    assert tables.as_csv(rows) == "term,t\n'=a|b_\\c%,-1.23456\n"
    assert tables.as_markdown(rows).endswith("| =a\\|b\\_\\\\c% | -1.235 |\n")
    assert r"=a\textbar{}b\_\textbackslash{}c\% & -1.235 \\" in tables.as_latex(rows)


def test_a_common_highest_value_has_a_bin_of_its_own():
    x = np.array([0.0] + [1.0] * 19)
    assert [part.tolist() for part in binned_means(x, 100 * x, 4)[:2]] == [[0, 1], [0, 100]]
