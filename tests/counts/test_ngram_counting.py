"""Counts beside a plain Counter, in every wrapping, and after a stop."""

import gzip
import io
import itertools
import lzma
import os
import shutil
import tarfile
import zipfile
from collections import Counter
from types import SimpleNamespace

import duckdb
import numpy as np
import pyarrow.parquet as pq
import pytest
import zstandard

import featurestore
from featurestore import FeaturestoreError
from featurestore.counts.engine import budget, counting, partitions, queries, sorting, splitting
from featurestore.counts.engine.chunks import Chunks
from featurestore.counts.engine.coding import Coding
from featurestore.counts.engine.workspace import Workspace
from featurestore.readers.language import passages
from featurestore.store.reading import read
from featurestore.text.tokenization import Tokenization

TEXT = "the cat sat\nthe cat ran off\nsat\n"


def counted_by_hand(sentences, order):
    padded = [["<s>", *words, "</s>"] for words in sentences]
    return Counter(
        tuple(words[start : start + k])
        for words in padded
        for k in range(1, order + 1)
        for start in range(len(words) - k + 1)
    )


def stored_counts(db, source="n"):
    with read(db) as connection:
        found = connection.execute("FROM ngram_counts WHERE source = ?", [source]).fetchall()
    counts = {tuple(words[:order]): n for _, order, *words, n in found}
    assert len(counts) == len(found)
    return counts


@pytest.fixture
def many_small_parts(monkeypatch, write):
    """Random text, with sizes at which it takes many passages, runs and partitions."""
    monkeypatch.setattr(passages, "PASSAGE_BYTES", 2000)
    monkeypatch.setattr(splitting, "BATCH_CHARACTERS", 1)
    monkeypatch.setattr(partitions, "PARTITION_ROWS", 700)
    monkeypatch.setattr(counting, "RUN_TOKENS_PER_PARTITION", 300)
    monkeypatch.setattr(counting, "PARTITIONS_PER_CUT", 2)
    random = np.random.default_rng(0)
    sentences = [
        [f"w{r % 90}" for r in random.zipf(1.6, size)] for size in random.integers(1, 12, 600)
    ]
    return write("text.txt", "\n".join(map(" ".join, sentences))), sentences


@pytest.mark.parametrize("order", [1, 2, 6])
def test_partitioned_counts_equal_a_plain_count(many_small_parts, db, order):
    path, sentences = many_small_parts
    featurestore.ingest_ngrams(path, name="n", order=order, tokenized=True, db=db)
    assert stored_counts(db) == counted_by_hand(sentences, order)


@pytest.mark.parametrize("order", [2, 3, 4, 6])
@pytest.mark.parametrize("types", [3, 2**16, 2**30])
def test_one_sort_gives_the_counts_and_predecessors_that_sql_gives(order, types):
    random = np.random.default_rng(order)
    ids = np.append(random.integers(1, types + 1, 5), 1)
    windows = random.choice(ids, (3000, order)).astype(np.int32)
    connection = duckdb.connect()
    connection.register("windows", partitions.window_batch(windows))
    for name, query in queries.counting_queries(order).items():
        connection.execute(f"CREATE TABLE {name} AS {query}")
    found = dict(sorting.sorted_counts(windows))
    assert list(found) == list(range(order, 1, -1))
    for k, counts in found.items():
        expected = connection.sql(queries.final_query(k)).to_arrow_table()
        keys = [(name, "ascending") for name in expected.column_names]
        assert counts.sort_by(keys).equals(expected.sort_by(keys))


def test_partitions_too_large_to_sort_are_counted_all_the_same(many_small_parts, db, monkeypatch):
    path, sentences = many_small_parts
    monkeypatch.setattr(counting, "can_sort", lambda rows, *_: rows % 2 == 0)
    featurestore.ingest_ngrams(path, name="n", order=3, tokenized=True, db=db)
    assert stored_counts(db) == counted_by_hand(sentences, 3)


def test_a_count_stopped_at_every_stage_resumes_without_repeating_work(
    many_small_parts, db, monkeypatch
):
    path, sentences = many_small_parts
    done = Counter()

    def stop_once(owner, stage, describe):
        work, calls = getattr(owner, stage), itertools.count()

        def stop_at_the_third(*arguments):
            if next(calls) == 2:
                raise KeyboardInterrupt
            work(*arguments)
            done[stage, describe(*arguments)] += 1

        monkeypatch.setattr(owner, stage, stop_at_the_third)

    stop_once(Chunks, "add", lambda chunks, arrays, passages: arrays["ids"].tobytes())
    stop_once(counting, "write_run", lambda *arguments: arguments[-1])
    stop_once(Workspace, "save_part", lambda workspace, order, number, *query: (order, number))
    settings = {"name": "n", "order": 3, "tokenized": True, "threads": 1, "db": db}
    for memory_limit in ("4GB", "2GB", "1GB"):
        with pytest.raises(KeyboardInterrupt):
            featurestore.ingest_ngrams(path, memory_limit=memory_limit, **settings)
    assert not db.exists()
    featurestore.ingest_ngrams(path, **settings)
    assert set(done.values()) == {1}
    assert stored_counts(db) == counted_by_hand(sentences, 3)
    assert not db.with_name(f"{db.name}.work").exists()


def test_a_count_killed_as_it_gives_back_disk_loses_nothing(many_small_parts, tmp_path):
    path, sentences = many_small_parts
    folder, moments = tmp_path / "work", []

    def count(folder):
        workspace, coding = Workspace(folder), Coding(Tokenization(), True, 3)
        text = passages.passages([path], passages.Layout(wrapped=False))
        counting.count_text(text, coding, 1, workspace, budget.Budget(4e9, 1), 0)
        words = pq.read_table(workspace.words)["word"].to_pylist()
        rows = zip(*pq.read_table(workspace.parts(3)).to_pydict().values(), strict=True)
        return sorted((tuple(words[number] for number in ids), n) for *ids, n in rows)

    def copying_afterwards(work):
        def copying(file, *arguments, **options):
            work(file, *arguments, **options)
            moments.append(shutil.copytree(folder, tmp_path / str(len(moments))))

        return copying

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(budget.Budget, "map", lambda _, work, items: map(work, items))
        for name in ("unlink", "truncate"):
            patch.setattr(os, name, copying_afterwards(getattr(os, name)))
        count(folder)
    expected = sorted(item for item in counted_by_hand(sentences, 3).items() if len(item[0]) == 3)
    left = [sum(run.stat().st_size for run in moment.glob("windows/*")) for moment in moments]
    assert left[-1] < left[-5] < max(left)
    assert len(list(moments[0].glob("ids/*.npz"))) > len(list(moments[3].glob("ids/*.npz")))
    for moment in moments:
        assert count(moment) == expected


def tarred(files):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return packed.getvalue()


def test_every_wrapping_and_encoding_gives_the_same_counts(write, db, tmp_path):
    data = TEXT.encode()
    files = [
        write("a.gz", gzip.compress(data.replace(b"\n", b"\r\n"))),
        write("b.tar.xz", lzma.compress(tarred({"x/b.txt": TEXT.encode("utf-16")}))),
        write("c.zst", zstandard.compress(b"\xef\xbb\xbf" + data.replace(b" ", b" \t "))),
        write("folder/d.txt", f"\n {TEXT}\n\n").parent,
        tmp_path / "e.zip",
    ]
    with zipfile.ZipFile(files[-1], "w") as archive:
        archive.writestr("e.txt", TEXT.rstrip())
    featurestore.ingest_ngrams(files, name="n", order=3, tokenized=True, db=db)
    assert stored_counts(db) == counted_by_hand([s.split() for s in TEXT.splitlines()] * 5, 3)


def test_raw_text_loses_its_boilerplate_and_its_line_ends(write, db):
    text = 'Terms\n*END*\n"Don\'t go," said Mr.\nBrown. She went.\n\nA title\n\n--\n\nEnd of it\nad'
    featurestore.ingest_ngrams(
        write("book.txt", text), name="n", header_end=r"\*END\*", footer_start="^End of",
        wrapped=True, punctuation="drop", db=db,
    )  # fmt: skip
    sentences = ["don 't go said mr. brown", "she went", "a title"]
    assert stored_counts(db) == counted_by_hand(map(str.split, sentences), 4)


def test_markers_in_running_text_are_plain_words(cli, write, rows):
    text = write(
        "markers.txt",
        "the tag <s> strikes text out\nthe tag </s> ends it\nan <unk> is a word here\n",
    )
    assert cli("ingest", "ngrams", text, "--name", "n", "--tokenized").code == 0
    assert rows("SELECT tokens, sentences FROM ngram_sources") == [(17, 3)]
    asked = ("<s>", "</s>", "<unk>", "tag </s>", "<s> strikes", r"tag \</s> ends", r"\<unk>")
    counts = ", ".join(f"ngram_count('n', '{text}')" for text in asked)
    assert rows(f"SELECT {counts}") == [(3, 3, 0, 0, 0, 1, 1)]
    cli("ingest", "text", text, "--corpus", "c", "--sentences", "lines")
    for smoothing in ("kneser-ney", "katz"):
        scored = cli("score", "ngram", "--smoothing", smoothing, "--name", "f")
        assert "too little text" in scored.err
        assert rows(
            "SELECT count(*) FROM token_features WHERE isfinite(f_surprisal_bits) AND NOT f_unknown"
        ) == [(17,)]


def test_the_benchmark_skips_held_out_shards_and_pools_rare_words(write, cli, db, tmp_path):
    root = "1-billion-word-language-modeling-benchmark-r13output"
    shards = {
        f"{root}/heldout-monolingual.tokenized.shuffled/news.en-00000-of-00100": b"held out\n" * 3,
        f"{root}/training-monolingual.tokenized.shuffled/news.en-00001-of-00100": b"It 's a\n" * 2,
        f"{root}/training-monolingual.tokenized.shuffled/news.en-00002-of-00100": b"It 's b\n",
        f"{root}/README": b"Read me\n",
    }
    write(f"data/lm1b/{root}.tar.gz", gzip.compress(tarred(shards)))
    assert cli("build", "lm1b", "--data", tmp_path / "data").code == 0
    assert stored_counts(db, "lm1b") == counted_by_hand([["It", "'s", "<unk>"]] * 3, 2)


def test_ngram_count_takes_a_column_and_names_what_it_lacks(write, rows, db):
    featurestore.ingest_ngrams(write("t.txt", TEXT), name="my-text", order=2, db=db)
    assert rows("""
        SELECT ngram_count('my-text', word)
        FROM (VALUES (1, 'The  cat'), (2, 'sat'), (3, 'cat the'), (4, 'dog'), (5, NULL)) t(n, word)
        ORDER BY n
    """) == [(2,), (2,), (0,), (0,), (None,)]
    for call, message in (
        ("'other', 'the'", "no counts called other"),
        ("'my-text', 'a b c'", "up to 2"),
    ):
        with pytest.raises(Exception, match=message):
            rows(f"SELECT ngram_count({call})")


def test_counting_again_replaces_the_source_only_if_something_changed(write, db):
    path = write("t.txt", TEXT)
    assert featurestore.ingest_ngrams(path, name="n", db=db).changed
    assert not featurestore.ingest_ngrams(path, name="n", memory_limit="2GB", db=db).changed
    assert featurestore.ingest_ngrams(write("t.txt", "a b"), name="n", order=2, db=db).changed
    assert stored_counts(db) == counted_by_hand([["a", "b"]], 2)


def test_a_count_that_would_fill_the_disk_is_refused_first(write, db, monkeypatch):
    monkeypatch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=1000))
    with pytest.raises(FeaturestoreError, match=r"needs about .* of disk"):
        featurestore.ingest_ngrams(write("t.txt", TEXT * 100), name="n", db=db)
    assert [path.name for path in db.parent.iterdir()] == ["t.txt"]


def test_a_count_is_refused_once_its_text_proves_too_long(write, db, monkeypatch):
    path = write("t.xz", lzma.compress(TEXT.encode() * 1000))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(shutil, "disk_usage", lambda path: SimpleNamespace(free=50_000))
        with pytest.raises(FeaturestoreError, match=r"needs about .* of disk"):
            featurestore.ingest_ngrams(path, name="n", tokenized=True, db=db)
    monkeypatch.delattr(counting, "write_chunks")  # the text is not read again
    featurestore.ingest_ngrams(path, name="n", tokenized=True, db=db)
    assert stored_counts(db)["the", "cat"] == 2000


@pytest.mark.parametrize(("level", "members"), [(0, 1), (9, 1), (9, 20)])
def test_the_size_of_gzipped_text_is_guessed_however_it_was_packed(write, level, members):
    words = np.random.default_rng(0).zipf(1.3, 200_000 // members) % 10_000
    text = " ".join(map(str, words)).encode()
    packed = write("t.gz", gzip.compress(text, level) * members)
    plain = write("t.txt", text * members)
    assert budget.guess_tokens([packed]) == pytest.approx(budget.guess_tokens([plain]), rel=0.1)


@pytest.mark.parametrize(
    ("text", "options", "message"),
    [
        ("", "--name n", "no words in t.txt"),
        ("\n \n", "--name n --order 1", "no words in t.txt"),
        (TEXT, "", "--name"),
        (TEXT, "--name a;b", "can't name counts"),
        (TEXT, "--name n --order 7", "1 to 6"),
        (TEXT, "--name n --memory-limit lots", "not a size"),
        (TEXT, "--name n --clitics splat", 'Did you mean "split"'),
        (TEXT, "--name n --engine spark", "--master"),
        (TEXT, "--name n --years 1990", "google-books"),
        (TEXT, "--name n --header-end *END*", "regular expression"),
        (TEXT, "gutenburg --name n", 'Did you mean "gutenberg"'),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(cli, write, db, text, options, message):
    result = cli("ingest", "ngrams", write("t.txt", text), *options.split())
    assert result.code == 1 and message in result.err
    assert [path.name for path in db.parent.iterdir()] == ["t.txt"]
