"""Counts made elsewhere, and the frequencies that a study gets from counts."""

import gzip
import math

import pyarrow as pa
import pytest

import featurestore
from featurestore.counts.frequencies import count_tokens
from featurestore.predictors.ngram.models import CountsModel
from featurestore.predictors.ngram.smoothing import CountsOptions
from featurestore.store.reading import read

pytestmark = pytest.mark.slow


def looked_up(db, counts, sentence):
    words = sentence.split()
    numbers = list(range(len(words)))
    table = pa.table({"token_id": numbers, "word_no": numbers, "word": words})
    table = table.append_column("text_id", [["t"] * len(words)]).append_column(
        "sentence_no", [[1] * len(words)]
    )
    with read(db) as connection:
        return count_tokens(connection, table, counts).to_pydict()


def test_complete_srilm_counts_give_the_tables_that_the_text_does(write, rows, db):
    text = write("t.txt", "a b c\na b d a b\nb 7\n")
    featurestore.ingest_ngrams(text, name="text", order=3, tokenized=True, db=db)
    lines = rows("SELECT concat_ws(' ', word1, word2, word3), n FROM ngram_counts ORDER BY 1")
    counts = write("t.counts", "".join(f"{ngram}\t{n}\r\n" for ngram, n in lines))
    featurestore.ingest_ngrams(counts, name="ready", db=db)
    for table in ("words", 2, 3):
        assert rows(f"FROM ngrams_ready_{table} ORDER BY ALL") == rows(
            f"FROM ngrams_text_{table} ORDER BY ALL"
        )
    assert rows("SELECT complete_order, tokens FROM ngram_sources") == [(3, 10), (3, 10)]


def test_cut_off_counts_are_refused_for_smoothing_with_the_reason(cli, write):
    counts = "<s>\t3\n</s>\t3\na\t2\nb\t1\n<s> a\t2\na </s>\t2\n"
    cli("ingest", "ngrams", write("c.txt", counts), "--name", "cut")
    cli("ingest", "text", write("t.txt", "a b"), "--corpus", "c")
    refused = cli("score", "ngram", "--smoothing", "katz")
    assert refused.code == 1 and "2-grams are cut off" in refused.err
    assert cli("score", "ngram", "--order", 1).code == 0


def test_web1t_folders_are_read_once_and_their_markers_are_ours(write, rows, db, tmp_path):
    unigrams = gzip.compress(b"<S>\t900\n</S>\t900\n<UNK>\t300\nThe\t500\nthe\t200\n")
    write("data/1gms/total", "2800\n")
    write("data/1gms/vocab.gz", unigrams)
    write("data/1gms/vocab_cs.gz", unigrams)
    write("data/2gms/2gm-0000.gz", gzip.compress(b"<S> The\t400\n<S> the\t40\n"))
    write("data/2gms/2gm.idx", "2gm-0000.gz\t<S> The\n")
    featurestore.ingest_ngrams(tmp_path / "data", name="w", lowercase=True, db=db)
    counts = ", ".join(f"ngram_count('w', '{text}')" for text in ("the", "<s> the", "<unk>"))
    assert rows(f"SELECT {counts}") == [(700, 440, 300)]


@pytest.mark.parametrize(
    "lines",
    [
        "mill\t1899\t5\t2\nmill\t1900\t7\t3\nmill\t1950\t11\t4\nmill_NOUN\t1900\t6\t3\nold\t1800\t2\t1\n",
        "mill\t1899,5,2\t1900,7,3\t1950,11,4\n_NOUN_\t1900,6,3\nold\t1800,2,1\n",
    ],
    ids=["2012", "2020"],
)
def test_google_books_are_summed_over_the_chosen_years_without_tags(write, rows, db, lines):
    featurestore.ingest_ngrams(write("1gram", lines), name="books", years="1900-1950", db=db)
    assert rows("SELECT word1, n FROM ngram_counts") == [("mill", 18)]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("a\t1\n\nb\tmany\n", "c.txt, line 3"),
        ("a\t1\nb\t-2\n", "line 2"),
        ("a b\t1\n", "no 1-grams"),
    ],
)
def test_bad_counts_are_named(cli, write, db, text, message):
    result = cli("ingest", "ngrams", write("c.txt", text), "--name", "n", "--format", "srilm")
    assert result.code == 1 and message in result.err and not db.exists()


def test_web1t_sums_repeated_bigrams_and_gives_frequencies_but_no_model(shared, cli, write, db):
    assert cli("build", "web1t", "--data", shared / "data").code == 0
    with gzip.open(shared / "data/web1t/bigrams.txt.gz", "rt", encoding="utf-8") as lines:
        repeats = [int(line.split("\t")[1]) for line in lines if line.startswith("of the\t")]
    found = looked_up(db, "web1t", "Of the.")
    assert len(repeats) > 1 and found["bigram_before"][1] == sum(repeats)
    assert found["bigram_after"] == [sum(repeats), None]
    assert found["per_million"][1] == pytest.approx(23_135_851_162 / 1_024_908.267229)
    cli("ingest", "text", write("t.txt", "Of the."), "--corpus", "c")
    assert "cut off" in cli("score", "ngram").err


def test_frequencies_follow_the_sources_own_tokens(write, db):
    text = write("t.txt", "I don 't , no .\nI won 't .\n")
    featurestore.ingest_ngrams(text, name="n", order=2, tokenized=True, db=db)
    found = looked_up(db, "n", "I don’t, Ann.")
    assert found["per_million"] == pytest.approx([2e5, 1e5 / (1 / 1 + 1 / 2), 0.5e5])
    assert found["bigram_before"] == [2, 1, 0]
    assert found["bigram_after"] == [1, 1, 0]


def test_a_study_keeps_its_features_when_the_store_of_counts_is_gone(write, rows, db, tmp_path):
    counts = tmp_path / "counts.duckdb"
    featurestore.ingest_ngrams(write("t.txt", "a b a a"), name="n", order=2, db=counts)
    featurestore.ingest_text([write("s.txt", "a b")], corpus="c", db=db)
    featurestore.set_counts(f"n@{counts}", db=db)
    featurestore.score_ngram(counts=str(counts), db=db)
    counts.unlink()
    found = rows("SELECT frequency, ngram_order FROM token_features ORDER BY word_no")
    assert found == [
        (pytest.approx(math.log10(750_000)), 2),
        (pytest.approx(math.log10(250_000)), 2),
    ]


def test_raw_text_passed_as_tokenized_gets_a_warning_and_its_conventions_named(cli, write):
    result = cli("ingest", "ngrams", write("t.txt", "Yes, the mill."), "--name", "n", "--tokenized")
    assert "--keep-case" in result.err and "--punctuation attached" in result.err
    assert "leave out --tokenized" in result.err


def test_an_abbreviation_is_known_to_a_model_without_punctuation(write, db):
    featurestore.ingest_ngrams(write("t.txt", "mr brown"), name="n", tokenized=True, db=db)
    words = pa.table({"text_id": ["t"] * 2, "sentence_no": [1, 1], "word": ["Mr.", "Brown."]})
    assert CountsModel(CountsOptions(db=db, counts="n")).score(words).order.tolist() == [2, 3]
