"""Self-paced reading from jsPsych, whose CSV and JSON have a row for each screen.

The plugins `self-paced-reading`, `spr` and `maze` put a sentence in one row, as lists. Scripts
that show each word with a keyboard plugin have a row a word, among instructions and questions.
"""

import ast
import json
import re
import warnings
from collections.abc import Iterator
from pathlib import PurePath
from typing import Any

from featurestore.progress import warn
from featurestore.readers.experiments.results import (
    TRUTH,
    Cells,
    Experiment,
    Recorder,
    whole_number,
    without_markup,
)
from featurestore.readers.table import Table

_WORDS = ("word", "spr_words", "segment", "current_word", "presented_word")
_TIMES = ("rt", "spr_rts")
_NUMBERS = ("word_number", "word_no", "word_index", "word_position", "position")
# A change in one of these starts a sentence, even with no screen in between.
_SENTENCE = re.compile(r"(sentence|item|cond|condition)(_?(id|no|num|number))?", re.IGNORECASE)
# What describes a screen, and not the experiment.
_MACHINERY = {"trial_index", "time_elapsed", "internal_node_id", "plugin_version", "stimulus"}
_MACHINERY |= {"response", "key_press", "results", "rt_total", "ip", *_WORDS, *_TIMES, *_NUMBERS}
_MAZE_LISTS = ("words", "distractors", "cumrt", "order")
_LONGEST_SCREEN = 10_000  # characters
_MASK = re.compile(r"[^\w-]{0,3}(_+|-{2,}+)\W{0,3}|\+")


def is_jspsych(table: Table) -> bool:
    """Every plugin writes these columns."""
    return {"trial_type", "trial_index", "time_elapsed"} <= set(table.columns)


def read_jspsych(table: Table) -> Experiment | None:
    """The words and the logged columns, or None if no row is a self-paced word."""
    recorder = Recorder(table.name, table.cells.nbytes * 10)
    session, index, trial, number, last_own, sentence = "", 0, "", 0, 0, None
    named = any(header in table.columns for header in _WORDS)
    passed: list[int] = []
    wordless: list[int] = []
    earlier = ""
    for line, row in _rows(table):
        before, index = index, whole_number(row["trial_index"]) or 0
        if whole_number(row["trial_index"]) is None:
            raise recorder.damaged(line, "this row has no trial_index")
        if index < before or not session:  # the files of several readers may be joined
            # Files in different folders may have one name, but hardly the same millisecond.
            stem = PurePath(table.name).name.partition(".")[0]
            session, number = f"{stem} at {row['time_elapsed']} ms", 0
        try:
            listed = _listed(row)
        except (ValueError, TypeError, KeyError, SyntaxError, RecursionError, MemoryError):
            fault = "the lists of words and times are broken or unequal"
            raise recorder.damaged(line, fault) from None
        logged = {key: cell for key, cell in row.items() if cell and key not in _MACHINERY}
        if listed and "alternative" in listed[0]:
            logged = {key: cell for key, cell in logged.items() if key not in _MAZE_LISTS}
        now = [cell for key, cell in logged.items() if _SENTENCE.fullmatch(key)]
        shown = listed or _single(row, named, earlier if number and now == sentence else "")
        if not shown:
            if _has_many_times(row):
                wordless.append(line)
            elif (mark := row.get("correct")) and mark.lower() in TRUTH:
                texts = [_visible(row.get("stimulus")) or None, row.get("response"), mark]
                recorder.answer(line, (session, trial), texts, row.get("rt"))
            elif number and not named and _is_paced(row) and _visible(row.get("stimulus")):
                passed.append(line)
            number = 0
            continue
        own = next((whole_number(row[key]) for key in _NUMBERS if row.get(key)), None)
        if listed or not number or now != sentence or (own is not None and own < last_own):
            trial, number, earlier = str(index), 0, ""
        elif own is not None and own != last_own + 1:
            raise recorder.damaged(line, f"word {own} of the trial follows word {last_own}")
        sentence, last_own = now, own or 0
        for cells in shown:
            number += 1
            recorder.word(line, (session, trial, number), {**logged, "submitted": session, **cells})
        earlier = f"{earlier}{shown[-1]['word']} "[:_LONGEST_SCREEN]
    if wordless:
        warn(
            f"{table.name}, line {wordless[0]}: {len(wordless):,} sentence(s) have times but no "
            "words, and are left out. Give a list of times its text in a column `sentence`. "
            "Reshape columns such as rt1, rt2… to a row a word, with the word."
        )
    if passed:
        warn(
            f"{table.name}, line {passed[0]}: {len(passed):,} screen(s) of several words are taken "
            "for instructions. If they are regions, add a column `item` or `word` to their rows."
        )
    return recorder.finish() if recorder.rows else None


def _rows(table: Table) -> Iterator[tuple[int, Cells]]:
    """The CSV spells out the null that JSON has, and has a lone quote for what a screen lacks."""
    for line, row in zip(table.lines.tolist(), table.cells.to_pylist(), strict=True):
        yield line, {key: None if cell in ("null", '"') else cell for key, cell in row.items()}


def _has_many_times(row: Cells) -> bool:
    return bool(row.get("rt1")) or any((row.get(key) or "").startswith("[") for key in _TIMES)


def _list(row: Cells, *keys: str) -> list[Any]:
    """The first list in these columns: JSON or, from a server such as Proliferate, Python's."""
    for cell in filter(None, map(row.get, keys)):
        if cell.startswith("[") and cell != "[]":
            try:
                return list(json.loads(cell))
            except ValueError:
                with warnings.catch_warnings(action="ignore"):
                    return list(ast.literal_eval(cell))
    return []


def _listed(row: Cells) -> list[Cells]:
    """The words of a sentence in one row. Its first entry may be the wait on the mask."""
    if '"segment"' in (row.get("results") or ""):
        pairs = [(each["segment"], each["rt"]) for each in map(dict, _list(row, "results"))]
    elif times := _list(row, *_TIMES):
        words = _list(row, *_WORDS, "words")
        if words and row.get("distractors"):
            return _maze(row, words, times)
        if not words and (words := _visible(row.get("sentence")).split()):
            words = [None, *words] if len(times) > len(words) else words
        pairs = [*zip(words, times, strict=True)] if words else []
    else:
        return []
    shown = [(_visible(str(word)), str(time)) for word, time in pairs if word is not None]
    return [{"word": word, "rt": time} for word, time in shown if word]


def _maze(row: Cells, words: list[Any], times: list[Any]) -> list[Cells]:
    """A wrong choice that ends the sentence is timed twice, and the later words not at all."""
    marks = [str(TRUTH[str(mark).lower()]) for mark in _list(row, "correct")]
    ended = marks[-1:] == ["0"]
    if len(marks) > len(words) or not (ended or len(marks) == len(words) == len(times)):
        raise ValueError
    timed: list[Cells] = [
        {"rt": str(t), "correct": m} for t, m in zip(times[: len(marks)], marks, strict=True)
    ]
    for cells, total in zip(timed, _list(row, "cumrt"), strict=False):
        cells["time_to_correct_ms"] = str(total)
    untimed: Cells = {"rt": None, "correct": "0"}
    chosen = [*timed, *[untimed] * (len(words) - len(timed))]
    return [
        {"word": str(word), "alternative": str(foil), **cells}
        for word, foil, cells in zip(words, _list(row, "distractors"), chosen, strict=True)
    ]


def _is_paced(row: Cells) -> bool:
    """Whether the space bar ended the screen. As a cell, that response is empty."""
    by_space = row.get("response") is None and row.get("key_press") in (None, "32")
    return by_space and "keyboard" in (row["trial_type"] or "") and bool(row.get("rt"))


def _single(row: Cells, named: bool, earlier: str) -> list[Cells]:
    """The word or region of a screen. In a cumulative window, the `earlier` ones stay on it."""
    word, visible = next(filter(None, map(row.get, _WORDS)), ""), _visible(row.get("stimulus"))
    is_question = row.get("correct") and (row.get("response") or row.get("key_press", "32") != "32")
    if is_question or (named and not word) or _has_many_times(row):
        return []
    if word and (not visible or word in visible):
        return [{"word": word, "rt": row.get("rt")}]
    visible = visible.removeprefix(earlier)
    # Instructions are paced too, but have many words and belong to no item.
    is_text = " " not in visible or any(cell and _SENTENCE.fullmatch(k) for k, cell in row.items())
    is_word = any(map(row.get, _NUMBERS)) or (is_text and _is_paced(row))
    return [{"word": visible, "rt": row.get("rt")}] if visible and is_word else []


def _visible(stimulus: str | None) -> str:
    """The words on a screen, without markup, the mask of a moving window or a fixation cross."""
    words = without_markup(stimulus or "").split()
    shown = [word for word in words if not _MASK.fullmatch(word)]
    # Among masks of dashes, a lone one hides a word of one letter.
    if any(word.startswith("--") for word in words):
        shown = [word for word in shown if word != "-"]
    return " ".join(shown)
