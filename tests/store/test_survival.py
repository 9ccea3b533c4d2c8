"""Real processes that are killed, run out of room, or meet a lock."""

import random
import shutil
import subprocess
import sys
import time
from contextlib import contextmanager
from functools import partial

import pytest

import featurestore
from featurestore.store.connection import arrow, read
from featurestore.store.location import packaged
from featurestore.store.results import Run, save_run

DEMO = packaged("corpora") / "demo"
COMPARED = ("token_features", "all_readings", "cloze_responses", "features", "feature_sets")
COMMANDS = {
    "text": ["ingest", "text", DEMO / "texts/bees.txt", "--corpus", "second"],
    "readings": ["ingest", "readings", DEMO / "simulated_readings.csv", "--corpus", "second"],
    "ngrams": ["ingest", "ngrams", DEMO / "texts", "--name", "tiny", "--order", "2"],
    "train": ["train", "--features", "length", "--model", "linear", "--name", "r"],
    "compact": ["remove", "--compact"],
}


def start(db, *arguments, **options):
    command = [sys.executable, "-m", "featurestore", *arguments, "--db", db]
    return subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def contents(db):
    queries = [f"FROM {name} ORDER BY ALL" for name in (*COMPARED, "ngram_counts")]
    with read(db) as connection:
        return [arrow(connection, query) for query in (*queries, "SELECT name, results FROM runs")]


def wait_for_write(db, process):
    """Until the process holds the file for writing, or ends."""
    fcntl = pytest.importorskip("fcntl")
    while process.poll() is None:
        with db.open("rb") as file:
            try:
                fcntl.lockf(file, fcntl.LOCK_SH | fcntl.LOCK_NB)
            except OSError:
                return
        time.sleep(0.01)


@pytest.mark.parametrize("name", COMMANDS)
def test_a_killed_command_loses_nothing_and_can_run_again(cli, demo, name):
    clean = shutil.copy(demo, demo.with_name("clean.duckdb"))
    assert cli(*COMMANDS[name], "--db", clean).code == 0
    before, after = contents(demo), contents(clean)
    chance = random.Random(name)
    for _ in range(2):
        process = start(demo, *COMMANDS[name])
        wait_for_write(demo, process)
        time.sleep(chance.uniform(0, 0.5))
        process.kill()
        process.communicate()
        assert contents(demo) in (before, after)
    assert cli(*COMMANDS[name]).code == 0
    assert contents(demo) == contents(clean)
    assert [finding for finding in featurestore.check(db=demo) if finding.problem] == []


@pytest.mark.parametrize("name", ["readings", "ngrams", "compact"])
def test_a_full_disk_loses_nothing_and_gives_one_message(cli, demo, name):
    resource = pytest.importorskip("resource")
    clean = shutil.copy(demo, demo.with_name("clean.duckdb"))
    assert cli(*COMMANDS[name], "--db", clean).code == 0
    before, after = contents(demo), contents(clean)
    # Past this size a write fails as it does on a full disk: first in the log, then in the file.
    for room in (20_000, 600_000):
        limit = partial(resource.setrlimit, resource.RLIMIT_FSIZE, (room, room))
        process = start(demo, *COMMANDS[name], preexec_fn=limit)
        error = process.communicate()[1]
        assert (process.returncode, "Traceback" in error, "Error: " in error) == (1, False, True), (
            error
        )
        assert contents(demo) in (before, after)
    assert cli(*COMMANDS[name]).code == 0
    assert contents(demo) == after


@contextmanager
def held(db, read_only):
    script = f"import duckdb, sys; c = duckdb.connect(sys.argv[1], {read_only}); input('\\n')"
    holder = subprocess.Popen(
        [sys.executable, "-c", script, db], stdin=subprocess.PIPE, stdout=subprocess.PIPE
    )
    holder.stdout.readline()
    try:
        yield
    finally:
        holder.communicate(b"\n")


def test_a_notebook_that_holds_the_file_is_named_with_the_fix(cli, demo, monkeypatch):
    monkeypatch.setenv("FEATURESTORE_LOCK_SECONDS", "0.1")
    with held(demo, read_only=False):
        error = cli("query", "SELECT 1").err
    assert "is locked" in error
    assert "dbDisconnect" in error


def test_a_finished_result_outlasts_a_lock(cli, demo, monkeypatch):
    monkeypatch.setenv("FEATURESTORE_LOCK_SECONDS", "0.1")
    with held(demo, read_only=True):
        result = cli(*COMMANDS["train"])
    assert (result.code, "safe beside the store" in result.err) == (0, True)
    assert "waiting" in cli("check").out
    assert cli("predict", "r", "--output", "out.csv").code == 0
    assert not demo.with_name(f"{demo.name}.pending").exists()


def test_a_damaged_waiting_result_does_not_block_writing(demo, capsys):
    (folder := demo.with_name(f"{demo.name}.pending")).mkdir()
    (folder / "1.zip").write_bytes(b"not a zip")
    save_run(demo, Run("r", "train", "demo"))
    assert featurestore.open(demo).sql("SELECT name FROM runs") == [("r",)]
    assert "could not be taken in" in capsys.readouterr().err


def test_several_trainings_run_side_by_side(demo):
    processes = [start(demo, *COMMANDS["train"][:-1], name) for name in "abc"]
    errors = [process.communicate()[1] for process in processes]
    assert [process.returncode for process in processes] == [0, 0, 0], errors
    assert featurestore.open(demo).sql("SELECT name FROM runs ORDER BY 1") == [
        ("a",),
        ("b",),
        ("c",),
    ]
