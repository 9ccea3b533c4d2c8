"""After any edits and commands, a store equals a fresh build, or `check` says what is stale.

FEATURESTORE_TEST_SEQUENCES sets how many sequences run, FEATURESTORE_TEST_STEPS their length, and
FEATURESTORE_TEST_SEED which they are. With `-s`, the test prints what it ran.
"""

import os
import random
import shutil
from collections import Counter
from functools import lru_cache, partial

import pytest
from fixtures.study import SECTIONS, Study
from hypothesis import HealthCheck, Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    rule,
    run_state_machine_as_test,
)

import featurestore
from featurestore import FeaturestoreError
from featurestore.store.base.files import checksum
from featurestore.store.base.sql_files import view_files
from featurestore.store.reading import read
from featurestore.store.views import regeneration

pytestmark = pytest.mark.slow

SEQUENCES = int(os.environ.get("FEATURESTORE_TEST_SEQUENCES", 1))
STEPS = int(os.environ.get("FEATURESTORE_TEST_STEPS", 6))
SEED = int(os.environ.get("FEATURESTORE_TEST_SEED", 0))

OWN_SET = "SELECT token_id, doubled + 1 AS odd FROM token_features"
OTHER_FORMS = {
    "exclude": '[[exclude]]\nrules = ["word_no = 1"]',
    "score": SECTIONS["score"] + '\nsettings = { letter = "a" }',
    "set": SECTIONS["set"].replace("2 *", "3 *"),
    "cloze": SECTIONS["cloze"] + "\nmin_answers = 2",
    "readings": SECTIONS["readings"].replace('"data/*.csv"', '"data"'),
}
EITHER, MOSTLY = (True, False), (True, True, False)
# Each method of the researcher, with the values that its arguments take, and its weight.
ACTIONS = {
    ("edit_texts", ("title", "typo", "second text"), MOSTLY): 3,
    ("edit_a_participant", ("ann", "bob", "cy"), EITHER, MOSTLY, MOSTLY): 3,
    ("edit_norms", MOSTLY): 1,
    ("edit_the_recipe", tuple(SECTIONS)[1:], MOSTLY, MOSTLY): 4,
    ("build",): 2,
    ("ingest_by_hand",): 1,
    ("exclude_by_hand",): 1,
    ("define_by_hand_and_run",): 1,
    ("remove", ("own set", "own file", "norms", "scorer", "reader")): 2,
}
# Token ids depend on the order of events, and so does which of a row's rules is its first.
CONTENTS = {
    "words": "SELECT * EXCLUDE (token_id) FROM token_features",
    "readings": """
        SELECT corpus, text_id, word_no, reader, measure, value
        FROM measurements JOIN tokens USING (token_id)
    """,
    "answers": """
        SELECT tokens.corpus, text_id, word_no, participant, response
        FROM cloze_responses JOIN tokens USING (token_id)
    """,
    "rules": "SELECT DISTINCT corpus, rule FROM exclusions",
}


def contents(db):
    return _contents(db, checksum(db))


@lru_cache(1)
def _contents(db, _):
    with read(db) as connection:
        found = {name: connection.sql(query).pl() for name, query in CONTENTS.items()}
    return {
        name: sorted((sorted(row.items()) for row in frame.iter_rows(named=True)), key=repr)
        for name, frame in found.items()
    }


class Researcher(RuleBasedStateMachine):
    """Starts from a built study. An edit may be built at once, to reach deep states sooner."""

    def __init__(self, start, folder, fresh_builds, tally):
        super().__init__()
        # Always the same folder, as the store knows its files by their paths.
        shutil.rmtree(folder)
        self.study = Study(shutil.copytree(start, folder))
        self.study.texts = {"a": "Dogs bark at cats."}
        self.fresh_builds, self.tally = fresh_builds, tally
        self.sections = dict(SECTIONS)
        self.titles, self.times, self.answers = {}, {"ann": 300, "bob": 300}, {"cy": "bark"}
        self.own = {}  # what was done by hand, as calls that take a store
        self.built = self.files()  # as the last build found them
        self.removed = False  # something that the recipe lists
        self.run = None  # the values that the stored run saw
        self.checked = (self.files(), checksum(self.study.db), False)
        self.steps = -1  # the invariant is asked once before the first

    @initialize(number=st.integers(0, 2**32))
    def start(self, number):
        self.chance = random.Random(f"{SEED} {number}")

    @rule()
    def act(self):
        """Left to itself, Hypothesis spends a short run on sequences that repeat one rule."""
        pick = self.chance.choice
        [(action, *choices)] = self.chance.choices(list(ACTIONS), ACTIONS.values())
        arguments = [pick(choice) for choice in choices]
        print(action, *arguments, flush=True)
        getattr(self, action)(*arguments)

    def teardown(self):
        if self.steps > 0:
            self.tally.update(sequences=1, steps=self.steps)
            print(dict(self.tally), flush=True)

    def files(self):
        paths = (p for p in self.study.folder.rglob("*.*") if "duckdb" not in p.name)
        return {p.relative_to(self.study.folder).as_posix(): p.read_text() for p in paths}

    def edited(self, then_build):
        """Data files are written for the words as they are now."""
        study = self.study
        for folder in ("texts", "data", "cloze"):
            shutil.rmtree(study.folder / folder)
        for name, words in study.texts.items():
            study.text(name, words, self.titles.get(name, ""))
        for name, time in self.times.items():
            study.reader(name, time)
        for name, answer in self.answers.items():
            study.answers(name, answer)
        study.recipe(*(self.sections[name] for name in SECTIONS if name in self.sections))
        if then_build:
            self.build()

    def attempt(self, call):
        """Whether a command went through. One that is refused must change nothing."""
        before = contents(self.study.db)
        try:
            call(db=self.study.db)
        except FeaturestoreError:
            assert contents(self.study.db) == before
            self.tally["refused commands"] += 1
            return False
        return True

    def edit_texts(self, edit, then_build):
        texts = self.study.texts
        if edit == "title":
            self.titles["a"] = "" if self.titles.get("a") else "About dogs.\n\n"
        elif edit == "typo":
            texts["a"] = "Dogs howl at cats." if "bark" in texts["a"] else "Dogs bark at cats."
        elif not texts.pop("b", None):
            texts["b"] = "Eels sleep here."
        self.edited(then_build)

    def edit_a_participant(self, name, is_cloze, delete, then_build):
        people = self.answers if is_cloze else self.times
        if delete and name in people and len(people) > 1:
            del people[name]
        elif is_cloze:
            people[name] = "at" if people.get(name) == "bark" else "bark"
        else:
            people[name] = people.get(name, 290) + 10
        self.edited(then_build)

    def edit_norms(self, then_build):
        self.study.norms(9 if "dogs,4" in self.files()["norms.csv"] else 4)
        self.edited(then_build)

    def edit_the_recipe(self, name, drop, then_build):
        if name not in self.sections:
            self.sections[name] = SECTIONS[name]
        elif drop or name not in OTHER_FORMS:
            del self.sections[name]
        else:
            is_usual = self.sections[name] == SECTIONS[name]
            self.sections[name] = OTHER_FORMS[name] if is_usual else SECTIONS[name]
        for needed, user in (("norms", "set"), ("readings", "exclude")):
            if needed not in self.sections:
                self.sections.pop(user, None)
        self.edited(then_build)

    def build(self):
        self.tally["builds"] += 1
        try:
            self.study.build()
        except FeaturestoreError as error:
            # Only rows that no recipe can read again may stand in the way of a changed text.
            assert "ingest" in self.own or self.removed, error
            assert "--discard" in str(error)
            self.built = None
        else:
            self.built, self.removed = self.files(), False

    def ingest_by_hand(self):
        file = self.study.reader("zoe", folder="extra")
        call = partial(featurestore.ingest_readings, file, align="words")
        if self.attempt(call):
            self.own["ingest"] = call
        elif "ingest" in self.own:
            self.attempt(partial(featurestore.remove, file=file))
            del self.own["ingest"]

    def exclude_by_hand(self):
        rules = [] if "exclude" in self.own else ["reader = 'bob'"]
        if self.attempt(call := partial(featurestore.exclude, rules)):
            self.own["exclude"] = call
            if not rules:
                del self.own["exclude"]

    def define_by_hand_and_run(self):
        if self.attempt(call := partial(featurestore.define_set, "own", sql=OWN_SET)):
            self.own["define"] = call
            if not self.is_behind():
                self.study.keep_run("mine", "odd")
                self.run = self.seen_by_run(contents(self.study.db))

    def remove(self, what):
        option, own = {
            "own set": ({"set_name": "own"}, "define"),
            "own file": ({"file": self.study.folder / "extra/zoe.csv"}, "ingest"),
            "norms": ({"feature": "norm"}, "define"),
            "scorer": ({"feature": "my"}, None),
            "reader": ({"file": self.study.folder / "data/ann.csv"}, None),
        }[what]
        if self.attempt(partial(featurestore.remove, **option)):
            self.own.pop(own, None)
            self.removed |= not what.startswith("own")

    def is_behind(self):
        """Whether the user has left the store behind its inputs, going by what they did."""
        if self.built is None or self.removed:
            return True
        used = {"study.toml", "texts"} | self.sections.keys()
        place = {"data": "readings", "norms.csv": "norms"}
        changed = {name for name, _ in self.built.items() ^ self.files().items()}
        return any(place.get(top := name.split("/")[0], top) in used for name in changed)

    @staticmethod
    def seen_by_run(found):
        return Counter((dict(row)["word"], dict(row).get("odd")) for row in found["words"])

    def fresh_build(self):
        key = repr([sorted(self.files().items()), sorted(self.own)])
        if key not in self.fresh_builds:
            db = self.study.folder / "fresh.duckdb"
            try:
                self.study.build(db=db)
                for name in sorted(self.own, key=["ingest", "exclude", "define"].index):
                    self.own[name](db=db)
                self.fresh_builds[key] = contents(db)
            except FeaturestoreError:
                self.fresh_builds[key] = None  # work done by hand has lost what it stood on
            db.unlink(missing_ok=True)
        return self.fresh_builds[key]

    @invariant()
    def is_fresh_or_says_what_is_stale(self):
        self.steps += 1
        state = (self.files(), checksum(self.study.db), self.is_behind())
        if state == self.checked:
            return
        self.checked = state
        findings = featurestore.check(db=self.study.db)
        kinds = {finding.kind for finding in findings}
        assert not kinds & {"orphan", "broken", "edited"}, findings
        named = [f.message for f in findings if f.kind in ("stale", "changed", "differs")]
        found = contents(self.study.db)
        if self.is_behind():
            assert named or found == self.fresh_build()
            self.tally["behind"] += 1
        elif named:
            # Only work done by hand can keep something that the recipe has dropped.
            assert self.own.keys() & {"define", "ingest"}, named
            assert all("It stays, as" in message for message in named), named
            self.tally["kept for work done by hand"] += 1
        elif fresh := self.fresh_build():
            assert found == fresh
            self.tally["equal to a fresh build"] += 1
        else:
            assert self.own
            self.tally["no fresh build is possible"] += 1
        if self.run and self.seen_by_run(found) != self.run:
            assert "outdated" in kinds
            self.tally["outdated runs"] += 1


def test_a_store_equals_a_fresh_build_or_says_what_is_stale(tiny, tmp_path_factory, monkeypatch):
    # The built-in sets are slow to make, and nothing here reads them.
    monkeypatch.setattr(regeneration, "view_files", lambda f: view_files(f) if f != "sets" else ())
    tiny.answers("cy")
    tiny.build(*SECTIONS)
    start = shutil.copytree(tiny.folder, tmp_path_factory.mktemp("start") / "study")
    tally = Counter()
    machine = partial(Researcher, start, tiny.folder, {}, tally)
    first = machine()
    first.fresh_builds[repr([sorted(first.files().items()), []])] = contents(tiny.db)
    chosen = settings(
        max_examples=SEQUENCES,
        stateful_step_count=STEPS,
        derandomize=False,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )
    run_state_machine_as_test(seed(SEED)(lambda: machine()), settings=chosen)
    assert tally["builds"]
