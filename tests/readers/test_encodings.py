import gzip

import pytest
from hypothesis import given
from hypothesis import strategies as st

import featurestore
from featurestore.errors import FeaturestoreError
from featurestore.readers.encoding import decode, read_text
from featurestore.text.languages import code_pages

SPANISH = "¿Soñó la niña con un día más allá? Sí, con él."


@pytest.mark.parametrize(
    "encoding",
    "utf-8 utf-8-sig utf-16 utf-16-le utf-16-be utf-32 utf-32-be cp1252 mac-roman cp850".split(),  # noqa: SIM905
)
def test_spanish_survives_every_usual_encoding(encoding):
    assert decode(SPANISH.encode(encoding), "a.txt") == SPANISH


@pytest.mark.parametrize("encoding", ["cp1252", "mac-roman"])
def test_curly_quotes_and_dashes_are_not_taken_for_accents(encoding):
    text = "“It’s late—too late,” she didn’t say."
    assert decode(text.encode(encoding), "a.txt") == text


def test_a_guessed_code_page_is_reported_with_an_example(capsys):
    decode("uno\nla niña".encode("cp1252"), "a.txt")
    assert 'cp1252, line 2 has "la niña"' in capsys.readouterr().err


def test_a_file_of_two_encodings_is_shown_both_ways_and_read_once_both_are_named():
    mixed = "canción\n".encode() + "la niña pequeña".encode("cp1252")
    with pytest.raises(FeaturestoreError, match="--encoding utf-8,cp1252") as stop:
        decode(mixed, "a.txt")
    assert all(part in str(stop.value) for part in ("a.txt, line 1", '"canción"', '"canciÃ³n"'))
    assert decode(mixed, "a.txt", "utf-8,cp1252") == "canción\nla niña pequeña"


@pytest.mark.parametrize(
    "text", ["niño", "word,rt\nniño,301", "it’s", "word,rt\nnaïve,3", "a\tb\nsoñó…\t3", "£5 each"]
)
def test_too_few_letters_to_tell_the_page_by_are_never_read_as_another_language(text):
    try:
        assert decode(text.encode("cp1252"), "a.csv") == text
    except FeaturestoreError as stop:
        line = text.splitlines()[-1]
        assert all(part in str(stop) for part in (line, "several encodings", "cp1252:"))


def test_characters_of_four_bytes_do_not_hide_a_chinese_code_page():
    text = "我们今天去学校看书 ㄅ한 他们明天回家吃饭"
    assert decode(text.encode("gb18030"), "a.txt", code_pages("zh")) == text


def test_the_language_of_a_corpus_settles_the_page_of_its_later_files(db, tmp_path):
    (tmp_path / "a.txt").write_text("Ten koń pije.", encoding="utf-8")
    (tmp_path / "norms.csv").write_text("word,age\nkoń,3\n", encoding="cp1250")
    featurestore.ingest_text([tmp_path / "a.txt"], corpus="c", language="pl", db=db)
    featurestore.ingest_norms([tmp_path / "norms.csv"], name="n", corpus="c", db=db)
    assert featurestore.open(db).frame("SELECT n_age FROM token_features")["n_age"][1] == 3


@pytest.mark.parametrize(("text", "encoding"), [("мама мыла раму", "cp1251"), ("今天下雨", "gbk")])
def test_other_scripts_are_read_with_or_without_their_encoding(text, encoding):
    assert decode(text.encode(encoding), "a.txt") == text
    assert decode(text.encode(encoding), "a.txt", encoding) == text


@pytest.mark.parametrize("text", ["café", "word,rt\nthe,301\ndog,280\nisn’t,412", "a\tb\nsoñó\t3"])
def test_a_short_windows_file_is_read_as_one(text):
    assert decode(text.encode("cp1252"), "a.txt", code_pages("es")) == text


@pytest.mark.parametrize(
    ("text", "encoding"), [("to Châlons and Alençon", "cp850"), ("1,unità,494", "mac-roman")]
)
def test_a_few_accents_are_not_read_as_signs_inside_words(text, encoding):
    assert decode(text.encode(encoding), "a.txt") == text


def test_accents_that_start_far_into_a_file_still_decide_its_encoding():
    text = "the,301\n" * 50_000 + SPANISH
    assert decode(text.encode("mac-roman"), "a.csv") == text


def test_a_wrong_named_encoding_is_an_error_at_its_line():
    with pytest.raises(FeaturestoreError, match=r"a\.txt, line 2"):
        decode(b"a\nni\xf1a", "a.txt", "utf-8")


def test_line_ends_become_newlines_but_u0085_stays():
    assert decode("a\r\nb\rc\r\r\nd\x85e".encode(), "a.txt") == "a\nb\nc\nd\x85e"


def test_zero_bytes_are_padding_only_at_the_end_of_a_word():
    assert decode(b"the first word\0\0,1", "a.csv") == "the first word,1"
    with pytest.raises(FeaturestoreError, match="line 2"):
        decode(b"the first line\nwo\0\0rd", "a.csv")


def test_a_gzipped_text_is_read_whatever_its_name(tmp_path):
    (tmp_path / "a.txt").write_bytes(gzip.compress(SPANISH.encode()))
    assert read_text(tmp_path / "a.txt") == SPANISH


@given(st.text(st.characters(codec="utf-8", exclude_characters="\0\r\x1a\ufeff")))
def test_any_text_with_a_byte_order_mark_round_trips(text):
    assert decode(text.encode("utf-16"), "a") == decode(text.encode("utf-8-sig"), "a") == text


@pytest.mark.parametrize("word", ["café", "naïve", "£5", "€5", "–", "and…", "so—then", "Brontë"])
def test_english_with_one_odd_character_loads_as_a_spreadsheet_saved_it(word):
    plain = "If you were to journey to the north of the country you would come to a valley".split()  # noqa: SIM905
    text = "word,rt\n" + "".join(f"{each},301\n" for each in [*plain, word])
    assert decode(text.encode("cp1252"), "a.csv", code_pages("en")) == text


@pytest.mark.parametrize("added", ["Dvořák", "Erdoğan", "😀", "καλημέρα"])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_utf8_in_another_script_is_not_garbled_beside_a_windows_line(added, mark):
    mixed = f"{mark}{added}\n".encode() + "they don’t know".encode("cp1252")
    with pytest.raises(FeaturestoreError, match="utf-8,cp1252"):
        decode(mixed, "a.csv")
    assert decode(mixed, "a.csv", "utf-8,cp1252") == f"{added}\nthey don’t know"


def test_latin_2_is_not_taken_for_the_windows_page_of_its_language():
    text = "Wczoraj poszłam z siostrą po książkę, którą już dawno chciałam przeczytać."
    assert decode(text.encode("iso8859-2"), "a.txt", code_pages("pl")) == text
