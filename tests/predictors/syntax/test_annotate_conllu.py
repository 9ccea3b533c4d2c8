import gzip

import pytest

from featurestore import FeaturestoreError, annotate_conllu

pytestmark = pytest.mark.slow

MILL = "The/DET/2/det mill/NOUN/3/nsubj turns/VERB/0/root+ ./PUNCT/3/punct"
DOGS = "Dogs/NOUN/2/nsubj bark/VERB/0/root+ ./PUNCT/2/punct"


def test_contractions_and_clitics_give_one_row_a_word(ingest, stored, spanish, cli):
    ingest("Vamos al río del pueblo. ¡Dámelo ya!")
    assert cli("annotate", "conllu", spanish).code == 0
    assert stored("word, pos, lemma, morpho, deprel, head, dep_len, tree_depth") == [
        ("Vamos", "VERB", "ir", "Number=Plur|Person=1", "root", 0, 0, 0),
        ("al", "ADP", "a", "_", "case", 3, 1, 2),
        ("río", "NOUN", "río", "Number=Sing", "obl", 1, 2, 1),
        ("del", "ADP", "de", "_", "case", 5, 1, 3),
        ("pueblo.", "NOUN", "pueblo", "Number=Sing", "nmod", 3, 2, 2),
        ("¡Dámelo", "VERB", "dar", "Mood=Imp", "root", 0, 0, 0),
        ("ya!", "ADV", "ya", "_", "advmod", 6, 1, 1),
    ]


def test_a_word_takes_its_highest_part_and_punctuation_comes_last(ingest, stored, conllu, db):
    ingest("“Don't touch well-known mills,” - she")
    file = conllu(
        "``/PUNCT/4/punct+ Do/AUX/4/aux+ n't/PART/4/advmod touch/VERB/0/root well/ADV/7/advmod+ "
        "-/PUNCT/7/punct+ known/ADJ/8/amod mills/NOUN/4/obj+ ,/PUNCT/4/punct+ ''/PUNCT/4/punct "
        "-/PUNCT/4/punct she/PRON/4/parataxis"
    )
    annotate_conllu(file, db=db)
    assert stored("pos, head, open_dependencies") == [
        ("AUX", 2, 1),
        ("VERB", 0, 2),
        ("ADJ", 4, 3),
        ("NOUN", 2, 1),
        ("PUNCT", 2, 1),
        ("PRON", 2, 0),
    ]


def test_an_object_relative_costs_most_at_its_two_verbs(ingest, stored, conllu, db):
    ingest("The reporter who the senator attacked disliked the editor")
    file = conllu(
        "The/DET/2/det reporter/NOUN/7/nsubj who/PRON/6/obj the/DET/5/det senator/NOUN/6/nsubj "
        "attacked/VERB/2/acl:relcl disliked/VERB/0/root the/DET/9/det editor/NOUN/7/obj"
    )
    annotate_conllu(file, db=db)
    costs, waiting = zip(*stored("integration_cost, open_dependencies"), strict=True)
    # attacked: itself, and senator inside two arcs. disliked: itself, senator and attacked.
    assert costs == (0, 1, 0, 0, 1, 3, 3, 0, 1)
    assert waiting == (1, 2, 3, 4, 4, 1, 1, 2, 0)


def test_a_token_that_holds_a_space_annotates_both_words(ingest, stored, conllu, db):
    ingest("New York sleeps")
    annotate_conllu(conllu("New~York/PROPN/2/nsubj sleeps/VERB/0/root"), db=db)
    assert stored("pos, head, dep_len, integration_cost") == [
        ("PROPN", 3, 2, 1),
        ("PROPN", 3, 1, 0),
        ("VERB", 0, 0, 1),
    ]


def test_sentences_are_found_in_any_order_and_in_a_gzipped_file(ingest, stored, conllu, db):
    ingest("The mill turns.", "Big dogs bark. Dogs bark.")
    big = "Big/ADJ/2/amod dogs/NOUN/3/nsubj bark/VERB/0/root+ ./PUNCT/3/punct"
    packed = db.parent / "trees.conllu.gz"
    packed.write_bytes(gzip.compress(conllu(DOGS, MILL, big).read_bytes()))
    annotate_conllu(packed, db=db)
    assert [head for (head,) in stored("head")] == [2, 3, 0, 2, 3, 0, 5, 0]


def test_a_sentence_that_differs_is_refused_at_its_word(ingest, conllu, db):
    ingest("Dogs bark. The hill turns.")
    with pytest.raises(FeaturestoreError, match=r'line 5: .*"mill" where .* "hill" \(word 4 '):
        annotate_conllu(conllu(DOGS, MILL), db=db)


def test_a_sentence_given_twice_is_refused(ingest, conllu, db):
    ingest("Dogs bark.")
    with pytest.raises(FeaturestoreError, match="already annotated"):
        annotate_conllu(conllu(DOGS, DOGS), db=db)


def test_skipped_sentences_and_bare_words_are_reported(ingest, stored, conllu, cli):
    ingest("The hill turns. Dogs bark.")
    result = cli("annotate", "conllu", conllu(MILL, DOGS), "--skip-unmatched")
    assert "not in the corpus: 1" in result.err
    assert "are NULL: 3" in result.err
    assert stored("pos, dep_len") == [(None, None)] * 3 + [("NOUN", 1), ("VERB", 0)]


def test_a_file_with_tags_alone_gives_no_tree_features(ingest, stored, conllu, db):
    ingest("Dogs bark.")
    annotate_conllu(conllu("Dogs/NOUN/_/_ bark/VERB/_/_+ ./PUNCT/_/_"), db=db)
    assert stored("pos, head, dep_len") == [("NOUN", None, None), ("VERB", None, None)]


def test_a_name_of_ones_own_leaves_the_plain_columns_alone(ingest, stored, conllu, db):
    ingest("Dogs bark.")
    annotate_conllu(conllu(DOGS), db=db)
    annotate_conllu(conllu(DOGS.replace("NOUN", "PROPN"), name="b.conllu"), name="other", db=db)
    assert stored("pos, conllu_pos, other_pos")[0] == ("NOUN", "NOUN", "PROPN")


def test_a_cycle_of_heads_is_refused_with_its_line(ingest, conllu, db):
    ingest("Dogs bark.")
    with pytest.raises(FeaturestoreError, match=r"line 1: .* cycle"):
        annotate_conllu(conllu("Dogs/NOUN/2/nsubj bark/VERB/1/acl"), db=db)
