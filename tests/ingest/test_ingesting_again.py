"""The same file, a corrected file, new readers and changed texts."""

import pytest

import featurestore
from featurestore.errors import FeaturestoreError

pytestmark = pytest.mark.slow

HEADER = "subject,item,word_number,word,rt\n"


def table(reader, words, first_time=300, item="1"):
    return HEADER + "".join(
        f"{reader},{item},{number},{word},{first_time + number}\n"
        for number, word in enumerate(words.split(), 1)
        if word != "_"
    )


def test_the_same_file_changes_nothing_even_from_another_folder(lab):
    lab.readings("a.csv", table("ann", "Dogs bark."))
    before = lab.db.read_bytes()
    assert not lab.readings("a.csv", table("ann", "Dogs bark.")).changed
    assert not lab.readings("copy/a.csv", table("ann", "Dogs bark.")).changed
    assert lab.db.read_bytes() == before
    lab.readings("renamed.csv", table("ann", "Dogs bark."))
    assert lab.times() == [("Dogs", 301), ("bark.", 302)]


def test_new_readers_add_and_a_corrected_file_replaces_only_its_own_rows(lab):
    lab.readings("one/r.csv", table("ann", "Dogs bark."))
    lab.readings("two/r.csv", table("bob", "Dogs bark.", 400))
    lab.readings("one/r.csv", table("ann", "Dogs _", 500))
    assert lab.times() == [("Dogs", 501), ("Dogs", 401), ("bark.", 402)]
    assert lab.readings("one/r.csv", table("ann", "Dogs bark.")).changed
    assert lab.times()[:2] == [("Dogs", 301), ("bark.", 302)]


def test_a_corrected_file_corrects_the_text_that_it_built(lab):
    lab.readings("a.csv", table("ann", "Dgos bark."))
    lab.readings("a.csv", table("ann", "Dogs often bark."))
    assert lab.times() == [("Dogs", 301), ("often", 302), ("bark.", 303)]


def test_a_later_reader_fills_a_gap_in_a_built_text_but_may_not_contradict_it(lab):
    lab.readings("a.csv", table("ann", "Dogs _ bark."))
    lab.readings("b.csv", table("bob", "Dogs often bark.", 400))
    assert lab.words() == ["Dogs", "often", "bark."]
    assert lab.times()[:2] == [("Dogs", 301), ("bark.", 303)]
    with pytest.raises(FeaturestoreError, match='"Cats", but the corpus has "Dogs"'):
        lab.readings("c.csv", table("cy", "Cats often bark."))


def test_another_file_for_the_same_trial_must_say_that_it_replaces_it(mill):
    both = table("ann", "It is", item="mill") + "bob,mill,1,It,900\n"
    mill.readings("all.csv", both)
    with pytest.raises(FeaturestoreError, match=r"(?s)from all\.csv.*--replace"):
        mill.readings("fixed.csv", table("ann", "It", 400, "mill"))
    mill.readings("fixed.csv", table("ann", "It", 400, "mill"), replace=True)
    assert mill.times() == [("It", 401), ("It", 900)]


def test_a_later_file_may_bring_new_columns_and_other_types(mill):
    mill.readings("a.csv", "subject,word,rt,list\nann,It,300,1\n")
    mill.readings("b.csv", "subject,word,gaze,List\nbob,It,200,B\n")
    assert mill.rows("SELECT reading_time_ms, gaze_ms, list FROM readings ORDER BY reader") == [
        (300, None, "1"),
        (None, 200, "B"),
    ]


def test_readings_follow_their_words_when_a_text_changes(lab):
    lab.text("1.txt", "Dogs bark at cats.")
    lab.readings("a.csv", table("ann", "Dogs bark at cats."))
    lab.text("1.txt", "Old dogs bark at cats.")
    expected = [("dogs", 301), ("bark", 302), ("at", 303), ("cats.", 304)]
    assert lab.times() == expected

    with pytest.raises(FeaturestoreError, match=r'(?s)word 3 of text 1, "bark".*--discard'):
        lab.text("1.txt", "Old dogs howl at cats.")
    assert lab.times() == expected
    lab.text("1.txt", "Old dogs howl at cats.", discard=True)
    assert lab.times() == [("dogs", 301), ("at", 303), ("cats.", 304)]
    with pytest.raises(FeaturestoreError, match="the corpus has"):
        lab.readings("a.csv", table("ann", "Dogs bark at cats."))


def test_cloze_answers_follow_their_words_too(mill):
    answers = mill.file("c.csv", "text_id,word_no,word,response\nmill,8,mill,barn\n")
    featurestore.ingest_cloze(answers, db=mill.db)
    mill.text("mill.txt", "It is true that 40% of the old mill burned down.")
    assert mill.rows("SELECT word, response FROM cloze_responses JOIN tokens USING (token_id)") == [
        ("mill", "barn")
    ]


def test_a_word_put_inside_a_region_does_not_join_it_in_silence(mill):
    mill.readings("r.csv", "word,rt\nIt is true,400\n")
    with pytest.raises(FeaturestoreError, match="--discard"):
        mill.text("mill.txt", "It is not true that 40% of the mill burned down.")


def test_a_text_that_left_its_table_goes_and_the_others_keep_their_ids(lab):
    lab.text("t.csv", "text_id,text\na,One.\nb,Two.\n")
    kept = lab.rows("SELECT token_id, word FROM tokens WHERE text_id = 'b'")
    lab.text("t.csv", "text_id,text\nb,Two.\n")
    assert lab.rows("SELECT token_id, word FROM tokens") == kept


def test_a_file_read_again_without_its_options_says_what_it_loses(lab, capsys):
    rows = "subject,word,mirada\nann,Dogs,200\nann,bark.,{}\n"
    lab.readings("a.csv", rows.format(300), columns={"gaze_ms": "mirada"})
    lab.file("a.csv", rows.format(310))
    [finding] = featurestore.check(db=lab.db)
    assert '"gaze_ms": "mirada"' in finding.message
    capsys.readouterr()
    lab.readings("a.csv", rows.format(310))
    assert "had gaze_ms, skipped before, and no longer do" in capsys.readouterr().err


def test_check_is_content_once_the_one_changed_file_is_read_again(lab):
    files = [lab.file(name, "Dogs bark.") for name in ("a.txt", "b.txt")]
    featurestore.ingest_text(files, corpus="study", db=lab.db)
    lab.text("b.txt", "Big dogs bark.")
    assert featurestore.check(db=lab.db) == []
    lab.file("a.txt", "Cats purr.")
    assert [finding.kind for finding in featurestore.check(db=lab.db)] == ["changed"]


def test_the_refusal_of_a_changed_text_counts_readings_and_cloze_answers(lab):
    lab.text("1.txt", "Dogs bark loudly.")
    lab.readings("a.csv", table("ann", "Dogs bark loudly."))
    answers = lab.file("c.csv", "item,word_number,response\n1,2,bite\n1,2,run\n1,3,now\n")
    featurestore.ingest_cloze([answers], db=lab.db)
    with pytest.raises(FeaturestoreError, match=r"1 row.s. of readings and 2 row.s. of cloze"):
        lab.text("1.txt", "Dogs howl loudly.")
