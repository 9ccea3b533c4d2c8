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
from featurestore.store.base.connection import arrow
from featurestore.store.base.location import packaged
from featurestore.store.reading import read
from featurestore.store.results import Run, save_run

pytestmark = pytest.mark.slow

DEMO = packaged("corpora") / "demo"
COMPARED = (
    "token_features",
    "all_readings",
    "readings",
    "cloze_responses",
    "features",
    "feature_sets",
)
COMMANDS = {
    "text": ["ingest", "text", DEMO / "texts/bees.txt", "--corpus", "second"],
    "readings": ["ingest", "readings", DEMO / "simulated_readings.csv", "--corpus", "second"],
    "ngrams": ["ingest", "ngrams", DEMO / "texts", "--name", "tiny", "--order", "2"],
    "cloze": ["ingest", "cloze", DEMO / "simulated_cloze.csv", "--corpus", "second"],
    "norms": ["ingest", "norms", "norms.csv", "--name", "norm"],
    "score": ["score", "ngram", "--counts", "bees", "--name", "kn"],
    "define": ["define", "--name", "spill", "--features", "length@-2..0", "--materialize"],
    "exclude": ["exclude", "gaze_ms > 400"],
    "remove": ["remove", "--corpus", "demo", "--yes"],
    "train": ["train", "--features", "length", "--model", "linear", "--name", "r"],
    "compact": ["remove", "--compact"],
}


def start(db, *arguments, **options):
    command = [sys.executable, "-m", "featurestore", *arguments, "--db", db]
    return subprocess.Popen(
        command, cwd=db.parent, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True, **options
    )


def prepare(db, name):
    """Give a command what it needs."""
    db.with_name("norms.csv").write_text("word,imageability\nferry,6.1\n")
    if name == "score":
        featurestore.ingest_ngrams([DEMO / "texts/bees.txt"], name="bees", order=2, db=db)
    if name == "cloze":
        featurestore.ingest_text(DEMO / "texts", corpus="second", db=db)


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
    prepare(demo, name)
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
    assert cli(*COMMANDS[name]).code == 0 or name == "remove"  # which may find nothing left
    assert contents(demo) == after
    assert [finding for finding in featurestore.check(db=demo) if finding.problem] == []


@pytest.mark.parametrize("source", ["demo", "package"])
def test_a_killed_build_goes_on_to_the_same_tables(cli, demo, source):
    cli(*COMMANDS["define"])
    cli("export", "--output", "package")
    demo.with_name("own.txt").write_text("It was here first.")
    killed, clean = demo.with_name("killed.duckdb"), demo.with_name("clean.duckdb")
    for db in (killed, clean):
        cli("ingest", "text", "own.txt", "--corpus", "own", "--db", db)
    assert cli("build", source, "--db", clean).code == 0
    chance = random.Random(source)
    for _ in range(3):
        process = start(killed, "build", source)
        wait_for_write(killed, process)
        time.sleep(chance.uniform(0, 1))
        process.kill()
        process.communicate()
        assert featurestore.open(killed).sql(
            "SELECT count(*) FROM tokens WHERE corpus = 'own'"
        ) == [(4,)]
    assert cli("build", source, "--db", killed).code == 0
    assert contents(killed) == contents(clean)


def test_a_killed_export_is_refused_by_build_and_can_run_again(cli, demo):
    package = demo.with_name("package")
    process = start(demo, "export", "--output", package)
    while process.poll() is None and not any(package.glob("*.parquet")):
        time.sleep(0.002)
    process.kill()
    process.communicate()
    assert "Export it again" in cli("build", package, "--db", "copy.duckdb").err
    for folder in ("package", "clean"):
        assert cli("export", "--output", folder).code == 0
    files = [
        {path.relative_to(folder): path.stat().st_size for path in folder.rglob("*.*")}
        for folder in (package, demo.with_name("clean"))
    ]
    assert files[0] == files[1]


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
