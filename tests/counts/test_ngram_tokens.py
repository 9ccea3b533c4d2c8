"""Tokenisation, and the array code that must agree with the plain rules."""

import io
import textwrap
from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from featurestore.counts.engine.coding import Coder, Coding
from featurestore.counts.engine.splitting import split_batch
from featurestore.counts.vocabulary import Vocabulary
from featurestore.readers.language import passages
from featurestore.readers.language.passages import Passage, is_wrapped, text_blocks
from featurestore.text.sentences import split_sentences
from featurestore.text.tokenization import Tokenization, escape_marker, infer_conventions


@pytest.mark.parametrize(
    ("conventions", "text", "pieces"),
    [
        ({}, "“Don’t,” he said—twice…", '" don \'t , " he said -- twice ...'),
        (
            {},
            "Mr. J. Smith of the U.S. paid $2,900.50.",
            "mr. j. smith of the u.s. paid $ 2,900.50 .",
        ),
        ({}, "the dogs' e-mail end.Then I.", "the dogs ' e-mail end . then i ."),
        ({"clitics": "treebank"}, "can't it's o'clock", "ca n't it 's o'clock"),
        ({"clitics": "keep", "lowercase": False}, "Don't,", "Don't ,"),
        (
            {"clitics": "bare", "hyphens": "split", "punctuation": "drop"},
            "it's so-so!",
            "it s so so",
        ),
        ({"punctuation": "attached"}, "(Don't,", "(don't,"),
        ({"language": "fr"}, "L’homme qu'il", "l' homme qu' il"),
        ({"language": "es", "fold_accents": True}, "—¿Qué soñó, Sra.?", "-- ¿ que sono , sra. ?"),
        ({}, "Rene\u0301e co\xadoperates", "renée cooperates"),
        ({}, "हिन्दी में।", "हिन्दी में ।"),
    ],
)
def test_words_split_as_the_conventions_say(conventions, text, pieces):
    assert Tokenization(**conventions).tokenize(text) == pieces.split()


def test_the_benchmarks_own_tokens_nearly_all_stay_whole(shared):
    text = (shared / "data/lm1b-sample/1b_benchmark.dev.tokens").read_text(encoding="utf-8")
    counts = Counter(text.split())
    conventions = infer_conventions(counts.items())
    assert conventions == Tokenization(lowercase=False)
    changed = sum(n for token, n in counts.items() if conventions.pieces(token) != [token])
    assert changed / counts.total() < 0.002


@pytest.mark.parametrize(
    ("tokens", "word", "pieces"),
    [
        ("I do n't know , well-known .", "Don't,", "Do n't ,"),
        ("i don't know", "Don’t,", "don't"),
        ("Well, i don't know, no.", "Don't,", "Don't,"),
        ("the/DT dog/NN ./.", "dog/NN", "dog/NN"),
        ("I don ’t know .", "don’t", "don ’t"),
    ],
)
def test_conventions_are_read_off_a_vocabulary(tokens, word, pieces):
    assert infer_conventions(Counter(tokens.split()).items()).pieces(word) == pieces.split()


@given(st.lists(st.sampled_from(["\\", "<s>", "</s>", "<unk>", "a"]), max_size=3).map("".join))
def test_an_escaped_word_is_no_marker_and_no_other_word(word):
    assert escape_marker(word) not in ("<s>", "</s>", "<unk>")
    assert escape_marker(word) != escape_marker(f"\\{word}")


AWKWARD = """
    the The Brown end. end! "Go!" said," Mr. U.S. No. 5 1. I. J. ... . -- » ¿Qué? —dijo etc. (A)
    prof. fig. dogs' é… 'Tis _It_ [2] end.[3] z. II. mit.“ “ „Ja so;
"""
WORDS = st.sampled_from(AWKWARD.split())
SPACES = st.sampled_from([" "] * 6 + ["\n", "\n\n", "\n \n", "  ", "\xa0", "\u2029"])
TEXTS = st.lists(st.tuples(WORDS, SPACES).map("".join), max_size=30).map("".join)


@settings(max_examples=200)
@given(
    st.lists(TEXTS, min_size=1, max_size=3),
    st.sampled_from(["en", "es", "fr", "de", "el"]),
    st.booleans(),
)
def test_arrays_find_the_sentences_and_pieces_that_the_rules_do(texts, language, drop):
    tokenization = Tokenization(language=language, punctuation="drop" if drop else "split")
    vocabulary = Vocabulary()
    words = split_batch([Passage("t", text, wrapped=True) for text in texts], tokenized=False)
    ids = Coder(Coding(tokenization, False, 2), vocabulary).look_up(words).stream()
    expected = []
    for sentence in (s for text in texts for s in split_sentences(text, language)):
        if pieces := tokenization.tokenize(" ".join(sentence)):
            expected += ["<s>", *pieces, "</s>"]
    assert [vocabulary.words[number] for number in ids] == expected


@given(st.lists(st.text("aé\xa0\x1c\0 \t\r\v\n", max_size=20), min_size=1, max_size=3))
def test_tokenised_text_is_split_into_lines_and_at_ascii_spaces(texts):
    words = split_batch([Passage("t", text, wrapped=False) for text in texts], tokenized=True)
    lines = [line.encode().split() for text in texts for line in text.split("\n")]
    expected = [(word.decode(), place == 0) for line in lines for place, word in enumerate(line)]
    assert [(words.types[c], b) for c, b in zip(words.codes, words.breaks, strict=True)] == expected


@given(
    st.text("añ€ \n", max_size=80), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.booleans()
)
def test_blocks_are_whole_lines_and_lose_nothing(text, encoding, windows):
    data = (text.replace("\n", "\r\n") if windows else text).encode(encoding)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(passages, "PASSAGE_BYTES", 7)
        blocks = list(text_blocks(io.BytesIO(data), "t"))
    assert "".join(blocks) == text
    assert all(block.endswith("\n") for block in blocks[:-1])


def test_hard_wrapping_is_told_from_a_sentence_a_line():
    sentences = [f"Sentence {n} is {'very ' * (n * 7 % 23)}long" for n in range(60)]
    assert is_wrapped(textwrap.fill(" ".join(sentences), 70))
    assert not is_wrapped("\n".join(sentences))
