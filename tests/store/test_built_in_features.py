"""The SQL features, against values worked out by hand and against wordfreq."""

import math

import pytest
import wordfreq

import featurestore

TEXT = "“Don’t stop,” Rene\u0301e said — the NATO ship left.\nThe ship had 40% more."


@pytest.fixture(scope="module")
def store(tmp_path_factory):
    folder = tmp_path_factory.mktemp("features")
    (folder / "a.txt").write_text(TEXT, encoding="utf-8")
    (folder / "b.txt").write_text("The end.", encoding="utf-8")
    (folder / "news.txt").write_text("the ship left\nthe ship sank\nthe end\n", encoding="utf-8")
    db = folder / "s.duckdb"
    texts = [folder / "a.txt", folder / "b.txt"]
    featurestore.ingest_text(texts, corpus="c", keep_lines=True, db=db)
    featurestore.ingest_text(folder / "b.txt", corpus="counted", db=db)
    featurestore.ingest_ngrams([folder / "news.txt"], name="news", tokenized=True, order=2, db=db)
    (folder / "d.txt").write_text("the ship end", encoding="utf-8")
    featurestore.ingest_text(folder / "d.txt", corpus="counted", db=db)
    featurestore.set_counts("news", corpus="counted", db=db)
    return featurestore.open(db)


def column(store, name, view="token_features", text="a"):
    query = f"SELECT {name} FROM {view} WHERE text_id = ? ORDER BY word_no"
    return [value for (value,) in store.sql(query, [text])]


def test_length_counts_characters_as_seen_without_outer_punctuation(store):
    assert column(store, "length") == [5, 4, 5, 4, 0, 3, 4, 4, 4, 3, 4, 3, 2, 4]
    assert column(store, "display_length")[:5] == [6, 6, 5, 4, 1]
    assert column(store, "inverse_length")[3:5] == [0.25, None]


def test_forms_are_lower_case_with_one_kind_of_apostrophe(store):
    assert column(store, "form")[:5] == ["don't", "stop", "renée", "said", "—"]
    assert column(store, "prefix")[:3] == ["don", "sto", "ren"]
    assert column(store, "suffix")[:3] == ["n't", "top", "née"]


def test_shapes(store):
    assert column(store, "capitalized")[:7] == [1, 0, 1, 0, 0, 0, 1]
    assert column(store, "all_capitals")[:7] == [0, 0, 0, 0, 0, 0, 1]
    assert column(store, "has_digit")[-3:] == [0, 1, 0]
    assert column(store, "punctuation_before")[:2] == [1, 0]
    assert column(store, "punctuation_after")[:3] == [0, 1, 0]


def test_positions_restart_in_each_sentence_and_line(store):
    assert column(store, "word_id") == [*range(1, 10), *range(1, 6)]
    assert column(store, "sent_id") == [1] * 9 + [2] * 5
    assert column(store, "eos") == [0] * 8 + [1] + [0] * 4 + [1]
    assert column(store, "position_in_sentence")[9] == 1 / 5
    assert column(store, "position_in_line")[2] == 3 / 9
    assert column(store, "position_in_text")[6] == 7 / 14
    assert column(store, "position_in_line", text="d") == [None] * 3


def test_repetition_ignores_case_and_restarts_in_each_text(store):
    assert column(store, "repetition")[5:11] == [1, 1, 1, 1, 2, 2]
    assert store.sql("SELECT max(repetition) FROM token_features WHERE text_id = 'b'") == [(1,)]


def test_without_counts_frequency_is_wordfreq_per_million(store):
    zipf = wordfreq.zipf_frequency("ship", "en")
    assert column(store, "zipf")[7] == zipf
    assert column(store, "frequency")[7] == pytest.approx(zipf - 3)
    assert column(store, "zipf")[4] == 1
    assert set(column(store, "cooc_p")) == {None}


def test_with_counts_frequency_and_bigrams_are_the_sources(store):
    rates = [math.log10(n / 8 * 1e6) for n in (3, 2, 1)]
    assert column(store, "frequency", text="d") == pytest.approx(rates)
    assert column(store, "cooc_p", text="d") == pytest.approx([math.log10(4), math.log10(3), 0])
    assert column(store, "cooc_n", text="d") == pytest.approx([math.log10(3), 0, math.log10(2)])


def test_a_window_stops_at_the_sentence(store):
    assert column(store, "length_next", "talep_features")[7:] == [4, None, 4, 3, 2, 4, None]
    assert column(store, "length_prev", "talep_features")[8:11] == [4, None, 3]


def test_every_table_view_and_column_is_described(demo):
    undescribed = featurestore.open(demo).sql("""
        SELECT table_name || '.' || column_name FROM duckdb_columns()
        WHERE NOT internal AND schema_name = 'main' AND comment IS NULL
        UNION ALL SELECT view_name FROM duckdb_views()
        WHERE NOT internal AND schema_name = 'main' AND comment IS NULL
    """)
    assert undescribed == []


def test_a_language_that_wordfreq_lacks_gets_no_frequency(db, tmp_path, capsys):
    (tmp_path / "t.txt").write_text("Kaixo mundua", encoding="utf-8")
    featurestore.ingest_text(tmp_path / "t.txt", corpus="c", language="eu", db=db)
    assert featurestore.open(db).sql("SELECT count(frequency) FROM token_features") == [(0,)]
    assert "no list for the language" in capsys.readouterr().err
