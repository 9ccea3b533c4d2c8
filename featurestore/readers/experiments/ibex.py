"""Self-paced reading, Maze and judgment results from Ibex and PCIbex.

A line starts with the time of reception, an address hash, the controller, the item's number in the
script, the element, the label and the Latin-square group. The controller's own fields follow:

    DashedSentence   word number from 1, word, time, line break, sentence
    Maze             word number from 0, word, foil, side, yes or no, time, sentence[, total time]
    Question         question, answer, 1 if right, time
    AcceptabilityJudgment   the sentence, and on the next line the fields of a Question
    Form             field name, value

PCIbex has the element's type and name before the first two of these, and the event's time and all
logged columns after them. Lines are in the order of presentation.
"""

import re
from collections import Counter
from collections.abc import Collection

from featurestore.errors import FeaturestoreError
from featurestore.readers.experiments.ibex_lines import Line, ibex_lines
from featurestore.readers.experiments.results import (
    NO_VALUE,
    TRUTH,
    Cells,
    Experiment,
    Recorder,
    is_time,
    warn_of_open_end,
    whole_number,
    without_markup,
)

_COMMON_FIELDS = 7
_PENN_FIELDS = 12
_OWN_COLUMN = re.compile(r"reading time|alternative|whether or not answer.*", re.IGNORECASE)
_RIGHT_ANSWER = re.compile(r"(correct|right|expected)[_ ]?(answer|key|response|choice)?|answer")
_RESPONSES = ("PressedKey", "Selection", "Choice")  # of PCIbex's Key, Selector and Scale


def parse_ibex(text: str, name: str, wanted: Collection[str] = ()) -> Experiment:
    """The words, with `label`, `group`, logged columns, and when the results were `submitted`.

    Forms hold names and addresses, so only the `wanted` fields and labels of questions are kept.
    """
    lines = list(ibex_lines(text))
    results = _Results(Recorder(name, len(text)), {_right_answer(line) for line in lines})
    for line in lines:
        results.add(line)
    if not results.recorder.rows:
        raise FeaturestoreError(
            f"{name} holds Ibex results, but no times from DashedSentence or Maze, and no "
            "judgments. In PCIbex, the controller needs .log() to record them."
        )
    results.check_end()
    warn_of_open_end(text, name)
    return results.finish({field.lower() for field in wanted})


class _Results:
    def __init__(self, recorder: Recorder, choices: set[str | None]) -> None:
        self.recorder = recorder
        self.choices = choices  # any other response, such as the space bar, answers no question
        self.sessions: dict[tuple[str, str], str] = {}
        self.in_one_second: Counter[str] = Counter()
        self.told: dict[str, Cells] = {}  # what each session says of its reader
        self.last_word: int | None = None  # the last line, if it was a word's
        self.unshown: list[str | None] = []  # the rest of each sentence, where the lines spell it

    def add(self, line: Line) -> None:
        fields = line.fields
        is_penn = fields[2:3] == ["PennController"]
        if len(fields) < (_PENN_FIELDS if is_penn else _COMMON_FIELDS + 1):
            raise self.recorder.damaged(line.number, "this line lacks some of its fields")
        if not re.fullmatch(r"[0-9]{9,13}", fields[0]):
            raise self.recorder.damaged(line.number, "this line does not start with its time")
        self.last_word = None
        if not is_penn:
            self._add_controller(line, fields[2], fields[_COMMON_FIELDS:], {})
        elif fields[7].startswith("Controller-") and fields[9] not in ("Print", "NULL"):
            start = _own_start(line)
            logged: Cells = {
                line.names.get(at, f"column{at + 1}"): _value(fields[at])
                for at in range(_PENN_FIELDS, start)
            }
            self._add_controller(line, fields[7], fields[9:11] + fields[start:], logged)
        elif (right := _right_answer(line)) and fields[10].lower() in self.choices:
            texts = [None, fields[10], str(int(fields[10].lower() == right))]
            self.recorder.answer(line.number, (self._session(fields), fields[3]), texts, None)

    def _session(self, fields: list[str]) -> str:
        """A lab's readers share a hash, and a class may finish in one second. No hash is kept."""
        time, address = fields[:2]
        if (time, address) not in self.sessions:
            self.in_one_second[time] += 1
            nth = self.in_one_second[time]
            self.sessions[time, address] = time if nth == 1 else f"{time}-{nth}"
        return self.sessions[time, address]

    def _add_controller(self, line: Line, kind: str, own: list[str], logged: Cells) -> None:
        fields, number = line.fields, whole_number(own[0])
        place, label, group = (self._session(fields), fields[3]), fields[5], _value(fields[6])
        if kind.endswith(("Form", "Question")) and own[1:]:
            told = self.told.setdefault(place[0], {})
            told[own[0] if kind.endswith("Form") else label] = _value(own[1])
        if kind.endswith("Question") or (
            _is_answer(own[2:]) and not (number is not None and _is_word(own[2:]))
        ):
            if not _is_answer(own[2:]):
                raise self.recorder.damaged(line.number, "this answer lacks its mark or its time")
            self.recorder.answer(line.number, place, [_value(own[0]), *own[1:3]], own[3])
            return
        if number is not None and _is_maze(own[2:]):
            number, sentence = number + 1, own[6]
            cells: Cells = {"rt": own[5], "correct": str(int(own[4] == "yes"))}
            cells["alternative"] = own[2]
            if own[7:] and own[7] and is_time(own[7]):
                cells["time_to_correct_ms"] = own[7]
        elif number is not None and _is_word(own[2:]):
            cells, sentence = {"rt": own[2]}, "".join(own[4:5])
        elif kind.rpartition("-")[2] == "AcceptabilityJudgment" and not any(own[1:]):
            number, sentence, cells = 1, without_markup(own[0]), {}
            own = [own[0], sentence]
        elif kind.endswith(("DashedSentence", "Maze")) and not _is_speeded(line, own):
            fault = "this line lacks its word number or its reading time"
            raise self.recorder.damaged(line.number, fault)
        else:
            return
        cells |= {"word": own[1], "submitted": place[0], "label": label}
        cells["group"] = group or logged.get("group")
        self.recorder.word(
            line.number, (*place, number), logged | cells, item=group, condition=label
        )
        self.last_word = line.number
        rest, word = _letters(sentence) if number == 1 else self.unshown.pop(), _letters(own[1])
        self.unshown.append(rest[len(word) :] if rest and rest.startswith(word) else None)

    def check_end(self) -> None:
        """In a file that was cut between two lines, only the last trial stops short."""
        if self.last_word and self.unshown[-1] and not any(self.unshown[:-1]):
            raise self.recorder.damaged(self.last_word, "the file ends in the middle of a sentence")

    def finish(self, wanted: Collection[str]) -> Experiment:
        recorder = self.recorder
        grouped = any(design["item"] for design in recorder.design)
        for row, design in zip(recorder.rows, recorder.design, strict=True):
            # A filler's number in the script must not pass for the group with that number.
            number = str(row["trial"]).partition("-")[0]
            design["item"] = design["item"] or (f"{row['label']}-{number}" if grouped else number)
            told = self.told.get(str(row["submitted"]), {}) if wanted else {}
            row.update({field: told[field] for field in told if field.lower() in wanted} | row)
        return recorder.finish()


def _letters(text: str) -> str:
    return re.sub(r"[\s_]", "", text)


def _value(field: str) -> str | None:
    return None if field in ("NULL", "undefined") else field


def _right_answer(line: Line) -> str | None:
    """PCIbex marks no response itself, but scripts log the right one beside it."""
    if line.fields[9:10] and line.fields[9] in _RESPONSES:
        for at in range(_PENN_FIELDS, len(line.fields) - 1):
            if _RIGHT_ANSWER.fullmatch(line.names.get(at, "").lower()):
                right = line.fields[at].lower()
                return None if right in NO_VALUE or right in TRUTH else right
    return None


def _is_word(rest: list[str]) -> bool:
    return len(rest) > 1 and is_time(rest[0]) and rest[1].lower() in TRUTH


def _is_maze(rest: list[str]) -> bool:
    return len(rest) > 4 and rest[1] in ("0", "1") and rest[2] in ("yes", "no")


def _is_answer(rest: list[str]) -> bool:
    return len(rest) > 1 and rest[0] in ("0", "1", "NULL") and bool(rest[1]) and is_time(rest[1])


def _is_speeded(line: Line, own: list[str]) -> bool:
    """At a fixed pace, DashedSentence writes only the sentence."""
    named = line.names.get(_COMMON_FIELDS, "").startswith("Sentence")
    return named or (whole_number(own[0]) is None and not any(own[1:]))


def _own_start(line: Line) -> int:
    """Where the logged columns of a PCIbex line end: by the comments, or else by the fields."""
    fields = line.fields
    shaped = [
        at
        for at in range(_PENN_FIELDS, len(fields))
        if any(test(fields[at : at + 5]) for test in (_is_word, _is_maze, _is_answer))
        and fields[at]
    ]
    named = [at for at in shaped if _OWN_COLUMN.fullmatch(line.names.get(at, ""))]
    mazes = [at for at in shaped if _is_maze(fields[at : at + 5])]
    return (named[:1] or mazes or shaped or [len(fields)])[-1]
