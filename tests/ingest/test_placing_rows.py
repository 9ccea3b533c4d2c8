"""Readings, cloze answers and norms find the same words, whether they or the text came first."""

import pytest

import featurestore
from featurestore.errors import FeaturestoreError

pytestmark = pytest.mark.slow

OLD, TITLED = "The old dog ran home.", "The Farm Story. The old dog ran home."
TWICE = f"A tale. {OLD} {OLD}"
COLUMNS = {"readings": "rt", "cloze": "response", "norms": "rating"}
TIE = r'word 3 \("A tale. \[The\] old dog"\).*word 8 \("ran home. \[The\] old dog"\)'


def add(lab, kind, **options):
    rows = (f"t,{n},{word},{300 + n}\n" for n, word in enumerate(OLD.split(), 1))
    path = lab.file(f"{kind}.csv", f"text_id,word_no,word,{COLUMNS[kind]}\n{''.join(rows)}")
    named = {"name": "n"} if kind == "norms" else {}
    getattr(featurestore, f"ingest_{kind}")(path, db=lab.db, **named, **options)


@pytest.mark.parametrize("text_first", [True, False])
def test_a_title_takes_nothing_from_the_first_word(lab, text_first):
    lab.text("t.txt", TITLED if text_first else OLD)
    for kind in COLUMNS:
        add(lab, kind, align="words")
    lab.text("t.txt", TITLED)
    assert lab.rows("""
        SELECT word_no, reading_time_ms, response::INTEGER, n_rating
        FROM readings JOIN cloze_responses USING (token_id) ORDER BY 1
    """) == [(n + 3, *[300 + n] * 3) for n in range(1, 6)]


def test_data_that_fit_the_text_in_two_places_are_refused(lab):
    lab.text("t.txt", TWICE)
    for kind in COLUMNS:
        with pytest.raises(FeaturestoreError, match=f'line 2: "The" fits text t .*{TIE}'):
            add(lab, kind, align="words")


@pytest.mark.parametrize("kind", COLUMNS)
def test_a_text_that_would_fit_its_data_in_two_places_is_refused(lab, kind):
    lab.text("t.txt", OLD)
    add(lab, kind)
    with pytest.raises(FeaturestoreError, match=TIE):
        lab.text("t.txt", TWICE)
    assert lab.words() == OLD.split()


def test_numbers_choose_between_equal_sentences_unless_they_only_count_the_rows(lab):
    lab.text("t.txt", "Dogs ran. Dogs ran.")
    rows = "text_id,word_no,word,rt\nt,{},Dogs,301\nt,{},ran.,302\n"
    with pytest.raises(FeaturestoreError, match="equally well"):
        lab.readings("a.csv", rows.format(1, 2), align="words")
    lab.readings("a.csv", rows.format(3, 4), align="words")
    assert lab.column("SELECT word_no FROM readings ORDER BY 1") == [3, 4]


def test_a_reader_with_one_row_is_placed_with_the_others(lab):
    lab.text("title-added.txt")
    rows = lab.file("title-added.csv").read_text() + "q,title-added,1,The,401\n"
    lab.readings("a.csv", rows, align="words")
    query = "SELECT reading_time_ms FROM readings WHERE word_no = 4 ORDER BY 1"
    assert lab.column(query) == [301, 401]


@pytest.mark.parametrize("by_a_text", [False, True])
def test_a_gap_may_be_filled_with_its_neighbour_s_word(lab, by_a_text):
    header = "reader,text_id,word_no,word,rt\n"
    lab.readings("a.csv", f"{header}a,t,1,she,301\na,t,3,had,303\na,t,4,enough,304\n")
    if by_a_text:
        lab.text("t.txt", "she had had enough")
    lab.readings("b.csv", f"{header}b,t,2,had,402\n")
    assert lab.rows("SELECT word_no, reading_time_ms FROM readings ORDER BY 1") == [
        *((1, 301), (2, 402), (3, 303), (4, 304))
    ]
