import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

from featurestore.statistics.holm import holm
from featurestore.training import examples
from featurestore.training.encoding import ABSENT, FIRST_VALUE, UNKNOWN, Scale, fit_encoding
from featurestore.training.examples import Chunks, Input, Words
from featurestore.training.scores import paired_p, sentence_errors
from featurestore.training.splits import make_splits

lengths = st.lists(st.integers(1, 6), min_size=5, max_size=40)


def sentences_of(sizes):
    return np.repeat(np.arange(len(sizes)), sizes)


@given(lengths, st.sampled_from([None, 2, 3, 5]), st.integers(0, 100))
def test_a_split_parts_the_words_and_cuts_no_sentence(sizes, folds, seed):
    sentence = sentences_of([*sizes, 3])
    usable = sentence < len(sizes)
    splits = make_splits(sentence, usable, seed=seed, folds=folds)
    for split in splits:
        parts = [split.train, split.dev, split.held_out]
        assert np.array_equal(np.sum(parts, 0), usable)
        assert all(part.any() for part in parts)
        assert sum(len(set(sentence[part])) for part in parts) == len(sizes)
    if folds:
        assert np.array_equal(np.sum([split.held_out for split in splits], 0), usable)


def test_the_default_split_is_70_15_15_and_follows_the_seed():
    sentence = np.arange(800)
    first, again, other = (make_splits(sentence, sentence >= 0, seed=s)[0] for s in (0, 0, 1))
    assert [part.sum() for part in vars(first).values()] == [560, 120, 120]
    assert np.array_equal(first.held_out, again.held_out)
    assert not np.array_equal(first.held_out, other.held_out)


@given(lengths, st.integers(1, 20), st.sampled_from([0, 50, 1e9]))
def test_chunks_hold_every_word_once_in_whole_sentences(sizes, batch_words, memory_bytes):
    sentence = sentences_of(sizes)
    table = pa.table({"row": np.arange(len(sentence))})
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(examples, "CHUNK_WORDS", 7)
        with Chunks(table.to_batches(batch_words), sentence, memory_bytes) as chunks:
            held = [chunks[index]["row"].to_numpy() for index in range(len(chunks.rows))]
    assert np.array_equal(np.concatenate(held), table["row"])
    assert sum(len(set(sentence[rows])) for rows in held) == len(sizes)


def test_vocabularies_and_scales_come_from_the_training_words_alone():
    table = pa.table(
        {"form": ["a", "b", "a", "c", "c", None], "x": [1.0, 3.0, None, 1000.0, 2.0, 2.0]}
    )
    sentence = np.array([0, 0, 1, 2, 2, 2])
    words = Words(sentence, sentence, np.array([[1.0], [2], [3], [50], [50], [50]]))
    inputs = [Input("form", "category", ("form",), (0,)), Input("x", "number", ("x",), (0,))]
    chunks = Chunks(table.to_batches(), sentence, 1e9)
    encoding = fit_encoding(inputs, chunks, words, sentence < 2, sentence)
    batch = encoding.encode(table, sentence, words.targets)
    once, unseen = UNKNOWN, UNKNOWN
    assert batch.categories.T.tolist() == [[FIRST_VALUE, once, FIRST_VALUE, unseen, unseen, ABSENT]]
    np.testing.assert_array_equal(batch.numbers[:, 0], [-1, 1, np.nan, 1, 0, 0])
    assert encoding.targets.mean == [2]


def test_a_scale_pooled_over_blocks_is_that_of_the_whole():
    values = np.random.default_rng(0).normal(1e9, 3, (50, 2))
    values[:20, 0] = np.nan
    scale = Scale.fit(iter(np.array_split(values, 7)))
    assert scale.sd == pytest.approx(np.nanstd(values, 0), rel=1e-6)


def test_the_paired_test_is_scipys_on_each_sentences_summed_error():
    random = np.random.default_rng(0)
    sentence = sentences_of(random.integers(1, 9, 30))
    observed, first, second = random.normal(size=(3, len(sentence), 2))
    observed[sentence < 4, 1] = np.nan
    errors = [sentence_errors([each], observed, sentence) for each in (first, 1.3 * second)]

    sums = [np.bincount(sentence, abs(each - observed)[:, 1])[4:] for each in (first, 1.3 * second)]
    assert paired_p(*errors)[2] == pytest.approx(stats.ttest_rel(*sums).pvalue)
    maes = np.nanmean(abs(first - observed), 0)
    assert errors[0].mae() == pytest.approx([maes.mean(), *maes])


def test_holm_multiplies_by_rank_and_keeps_the_order():
    # Sorted: 0.005 × 4, 0.01 × 3, 0.03 × 2, and 0.04 × 1 raised to the 0.06 before it.
    corrected = holm(np.array([0.01, 0.04, np.nan, 0.03, 0.005]))
    np.testing.assert_allclose(corrected, [0.03, 0.06, np.nan, 0.06, 0.02])
