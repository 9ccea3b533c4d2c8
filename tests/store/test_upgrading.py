"""A store and a package of format version 1, in French, Turkish, Chinese and English."""

import gzip
import shutil
from pathlib import Path

import duckdb
import pytest

import featurestore
from featurestore.store.reading import read
from featurestore.store.tables.steps import stale_steps
from featurestore.store.upgrades import spelling

HERE = Path(__file__).parent
KEPT = "SELECT token_id, word, sentence_no, model_place, kn_surprisal_bits FROM token_features"
STALE = {"kn on tr", "frequencies of tr", "model on zh"}


def unpack(path):
    path.write_bytes(gzip.decompress((HERE / "languages-1.duckdb.gz").read_bytes()))
    return path


def as_it_is(db, query):
    with duckdb.connect(db, read_only=True) as connection:
        return connection.execute(query).fetchall()


def stale(db):
    with read(db) as connection:
        return set(stale_steps(connection))


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    return unpack(tmp_path_factory.mktemp("released") / "old.duckdb")


@pytest.fixture(scope="module")
def upgraded(tmp_path_factory):
    return featurestore.open(unpack(tmp_path_factory.mktemp("upgraded") / "new.duckdb"))


def test_nothing_is_lost_and_english_is_left_alone(released, upgraded):
    english = "SELECT form, length, zipf, frequency FROM token_features WHERE corpus = 'en'"
    steps = "SELECT name, fingerprint, inputs FROM steps WHERE corpus IN ('en', 'fr') ORDER BY 1"
    for query in (KEPT, english, steps, "FROM cloze_responses"):
        assert upgraded.sql(query) == as_it_is(released, query)


def test_frequencies_norms_cloze_and_spaces_are_computed_again(upgraded):
    french = "SELECT zipf, fr_size FROM token_features WHERE corpus = 'fr' LIMIT 3"
    assert upgraded.sql(french) == [(6.70, 1), (5.70, 5), (6.56, None)]
    turkish = "SELECT tr_size, cloze_p FROM token_features WHERE form = 'ışık'"
    assert upgraded.sql(turkish) == [(3, None), (3, 0.5)]
    assert upgraded.sql("SELECT DISTINCT corpus FROM tokens WHERE NOT space_after") == [("zh",)]


def test_what_needs_files_or_a_model_is_stale_until_it_runs_again(upgraded, db):
    assert stale(upgraded.path) == STALE | {"ingest ngrams tr"}
    shutil.copy(upgraded.path, db)
    (db.parent / "tr.txt").write_text("Işık söndü. Sonra ışık geri geldi.", encoding="utf-8")
    featurestore.ingest_ngrams(db.parent / "tr.txt", name="tr", language="tr", order=2, db=db)
    featurestore.score_ngram(counts="tr", corpus="tr", name="kn", db=db)
    assert stale(db) == {"model on zh"}
    assert featurestore.open(db).sql("SELECT ngram_count('tr', 'IŞIK')") == [(2,)]


def test_a_text_that_the_present_rules_split_otherwise_is_read_again(db):
    with duckdb.connect(unpack(db)) as connection:
        connection.execute("UPDATE tokens SET sentence_no = word_no WHERE corpus = 'en'")
    query = "SELECT corpus FROM steps WHERE command = 'ingest text' AND fingerprint = ''"
    assert ("en",) in featurestore.open(db).sql(query)


def test_an_upgrade_that_fails_late_leaves_version_1(released, db, monkeypatch):
    monkeypatch.setattr(spelling, "upgrade_corpus", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        featurestore.open(unpack(db))
    for query in ("FROM store_info", "FROM tokens", "FROM norms.tr", "FROM steps"):
        assert as_it_is(db, query) == as_it_is(released, query)


def test_counts_in_another_store_are_read_without_upgrading_it(released, upgraded, db):
    shutil.copy(upgraded.path, db)
    featurestore.score_ngram(counts=f"fr@{released}", corpus="fr", name="far", db=db)
    same = "SELECT bool_and(far_surprisal_bits = kn_surprisal_bits) FROM token_features"
    assert featurestore.open(db).sql(same) == [(True,)]
    assert as_it_is(released, "FROM store_info") == [(1,)]


def test_a_package_comes_in_as_its_store_would(upgraded, db):
    shutil.unpack_archive(HERE / "languages-1.zip", db.parent / "package")
    featurestore.import_package(db.parent / "package", db=db)
    for query in (KEPT, "SELECT form, space_after, zipf, cloze_p FROM token_features"):
        assert featurestore.open(db).sql(query) == upgraded.sql(query)
    # A package has the values of norms, and not the lists from which to look them up again.
    assert stale(db) == STALE | {"norms tr", "norms fr"}
