"""From format version 1 to 2: what the normal form and `space_after` change.

Views, wordfreq's frequencies and norms by word type are computed again. A step that would need
files or a model is named as stale, if its corpus has a word that it would now treat otherwise.
"""

import json
import unicodedata
from collections.abc import Callable, Sequence
from typing import Any

from featurestore.errors import FeaturestoreError
from featurestore.progress import note
from featurestore.store.base.connection import Connection, records, scalar
from featurestore.store.tables import norms, steps, texts
from featurestore.store.tables.corpora import Corpus, list_corpora
from featurestore.store.tables.ngrams import list_sources, step_name
from featurestore.store.tables.stored_features import relation_name
from featurestore.store.views.regeneration import regenerate
from featurestore.text.frequencies import UNSEEN_ZIPF, zipf_frequencies
from featurestore.text.languages import SEGMENTED_LANGUAGES, is_unspaced, primary_language
from featurestore.text.normal_form import (
    has_own_rules,
    lower_case,
    normal_form,
    visible_text,
    without_elision,
)
from featurestore.text.segmentation import has_word_spaces
from featurestore.text.sentences import sentence_starts
from featurestore.text.tokenization import PLAIN_MARKS, looks_tokenized
from featurestore.text.words import strip_punctuation

_WORDS = """
    SELECT DISTINCT word, coalesce(language, $2) FROM tokens WHERE corpus = $1 ORDER BY ALL
"""
_READS_THE_TEXT = ("score lm", "score encoder", "annotate stanza", "annotate incremental")


def upgrade_spelling(connection: Connection) -> None:
    """Bring up to date all that version 1 computed in a store."""
    _add_spaces(connection)
    regenerate(connection)
    _look_up_norms_anew(connection)
    for source in list_sources(connection):
        language = source.conventions.language
        for step in records(connection, "FROM steps WHERE name = ?", [step_name(source.source)]):
            is_raw = not json.loads(step["settings"]).get("tokenized")
            if has_own_rules(language) and (is_raw or lower_case("I", language) != "i"):
                _name_as_stale(connection, step, source.source)
    for corpus in list_corpora(connection):
        upgrade_corpus(connection, corpus)
        _doubt_sentences(connection, corpus)
    regenerate(connection)


def _doubt_sentences(connection: Connection, corpus: Corpus) -> None:
    """Have the next build read again each text that the present rules might split otherwise.

    Only its file can tell, as the boundaries may be its own, or those of its paragraphs.
    """
    query = """
        SELECT step, any_value(coalesce(language, ?)), list(word ORDER BY word_no),
            list(word_no - 1 ORDER BY word_no) FILTER (opens)
        FROM (
            SELECT *, word_no = min(word_no) OVER (PARTITION BY text_id, sentence_no) AS opens
            FROM tokens WHERE corpus = ?
        ) JOIN text_sources USING (corpus, text_id)
        GROUP BY step, source, text_id
    """
    found = connection.execute(query, [corpus.language, corpus.corpus]).fetchall()
    doubtful = {
        step for step, code, words, starts in found if list(sentence_starts(words, code)) != starts
    }
    connection.execute("UPDATE steps SET fingerprint = '' WHERE name IN ?", [list(doubtful)])


def _add_spaces(connection: Connection) -> None:
    """Filling in `space_after` changes no word, so what was up to date still is."""
    query = "SELECT name, digest FROM resources WHERE starts_with(name, 'tokens:')"
    before = dict(connection.execute(query).fetchall())
    texts.fill_in_spaces(connection)
    connection.execute(f"DELETE FROM texts; INSERT INTO texts {texts.CURRENT_TEXTS} ORDER BY ALL")
    texts.refresh(connection)
    for name, now in connection.execute(query).fetchall():
        for table in ("steps", "runs") if before.get(name, now) != now else ():
            update = f"UPDATE {table} SET inputs = replace(inputs, ?, ?)"
            connection.execute(update, [before[name], now])


def _look_up_norms_anew(connection: Connection) -> None:
    for name, language, columns in connection.execute("""
        SELECT producer, results ->> 'language', list(stored_features.name ORDER BY position)
        FROM stored_features JOIN steps ON step = steps.name
        WHERE stored_features.corpus IS NULL AND command = 'ingest norms'
        GROUP BY ALL
    """).fetchall():
        norms.index_norms(connection, name, language)
        query = norms.norms_of_words(name, columns, language)
        connection.execute(f"CREATE OR REPLACE VIEW {relation_name(None, name)} AS {query}")


def upgrade_corpus(connection: Connection, corpus: Corpus) -> None:
    """Bring up to date what version 1 computed on a corpus, in a store or in a data package."""
    name = corpus.corpus
    words = connection.execute(_WORDS, [name, corpus.language]).fetchall()
    has_changed = _changes(connection, name, words)
    is_zipf_current = _update_zipf(connection, corpus, words)
    if corpus.counts:  # the next look-up fills in `known`
        update = "UPDATE steps SET fingerprint = '' WHERE name = ?"
        connection.execute(update, [f"frequencies of {name}"])
    else:
        connection.execute(
            "UPDATE token_counts SET known = zipf > ? "
            "WHERE token_id IN (SELECT token_id FROM tokens WHERE corpus = ?)",
            [UNSEEN_ZIPF, name],
        )
    query = """
        FROM steps WHERE corpus = $1 OR name IN (SELECT step FROM stored_features WHERE corpus = $1)
    """
    for step in records(connection, query, [name]):
        if step["name"] == f"frequencies of {name}":
            if not is_zipf_current or (corpus.counts and has_changed(step)):
                _name_as_stale(connection, step | {"command": "score frequency"}, name)
        elif has_changed(step):
            _name_as_stale(connection, step, name)


def _changes(
    connection: Connection, corpus: str, words: Sequence[tuple[str, str]]
) -> Callable[[dict[str, Any]], bool]:
    """Tells whether a step would now give other values on these words."""
    query = "SELECT word FROM tokens WHERE corpus = ? AND word SIMILAR TO '.*[.,]'"
    is_tokenized = looks_tokenized(w for (w,) in connection.execute(query, [corpus]).fetchall())
    composed = [(unicodedata.normalize("NFC", word), language) for word, language in words]
    hidden = any(visible_text(word) != word for word, _ in words)
    as_pieces = [(w if is_tokenized else w.translate(PLAIN_MARKS), code) for w, code in composed]
    other_pieces = any(normal_form(word, code) != word.lower() for word, code in as_pieces)
    cores = [(strip_punctuation(word).replace("’", "'"), code) for word, code in composed]
    other_forms = any(without_elision(normal_form(w, code), code) != w.lower() for w, code in cores)
    unspaced = scalar(
        connection, "SELECT bool_or(NOT space_after) FROM tokens WHERE corpus = ?", [corpus]
    )
    uncut = not has_word_spaces([" ".join(word for word, code in words if is_unspaced(code))])
    # Such counts never had invisible characters, nor were they looked up with them.
    plain = {f"counts:{s.source}" for s in list_sources(connection) if s.conventions.plain_marks}

    def has_changed(step: dict[str, Any]) -> bool:
        command = step["command"]
        if command == "score ngram" or step["name"].startswith("frequencies of "):
            return other_pieces or (
                hidden and plain.isdisjoint(json.loads(step["inputs"])["resources"])
            )
        if command == "score embedding" and "dimensions" in json.loads(step["settings"]):  # trained
            return other_pieces or any(has_own_rules(code) for _, code in words)
        if command == "ingest norms":  # by word type, a package has their values and no list
            return other_forms and step["corpus"] is None
        changed = {"score embedding": other_forms, "score plugin": hidden, "ingest text": uncut}
        return bool(changed.get(command, command in _READS_THE_TEXT and (hidden or unspaced)))

    return has_changed


def _update_zipf(connection: Connection, corpus: Corpus, words: Sequence[tuple[str, str]]) -> bool:
    """Returns False if that takes the `cjk` extra, and it is missing."""
    changed = 0
    for language in sorted({code for _, code in words}):
        is_segmented = primary_language(language) in SEGMENTED_LANGUAGES
        own = (word for word, code in words if code == language)
        respelt = [w for w in own if is_segmented or normal_form(w, language) != w.lower()]
        try:
            zipfs = respelt and zipf_frequencies(respelt, language)
        except FeaturestoreError:
            return False
        if zipfs:
            changed += scalar(
                connection,
                """
                UPDATE token_counts
                SET zipf = new, per_million = if($counted, per_million, pow(10, new - 3))
                FROM tokens JOIN (SELECT unnest($words) AS word, unnest($zipfs) AS new) USING (word)
                WHERE tokens.token_id = token_counts.token_id AND zipf IS DISTINCT FROM new
                    AND corpus = $corpus AND coalesce(language, $default) = $language
                """,
                {"words": respelt, "zipfs": zipfs, "language": language, "corpus": corpus.corpus}
                | {"default": corpus.language, "counted": bool(corpus.counts)},
            )
    if changed:
        note(
            f"{changed:,} word(s) of {corpus.corpus} have another frequency under the new normal "
            "form. Repeat any analysis that used it."
        )
    return True


def _name_as_stale(connection: Connection, step: dict[str, Any], owner: str) -> None:
    """The step gets an input that has changed since, and no fingerprint by which to skip itself."""
    resource = f"spelling rules:{owner}"
    steps.publish(connection, resource, "2")
    inputs = json.loads(step["inputs"])
    inputs["resources"][resource] = "1"
    connection.execute(
        "UPDATE steps SET fingerprint = '', command = ?, inputs = ? WHERE name = ?",
        [step["command"], steps.as_json(inputs), step["name"]],
    )
