import os
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

import featurestore

ORACLES = Path(os.environ.get("FEATURESTORE_ORACLES", "~/.cache/featurestore-oracles")).expanduser()


@pytest.fixture(scope="session")
def oracle(unavailable):
    """Run a program of KenLM or OpenGrm, and give its output."""

    def run(program, *arguments, text=None):
        found = next(ORACLES.glob(f"*/bin/{program}"), None)
        if found is None:
            unavailable(f"needs {program}: run .ci/oracles")
        command = [found, *map(str, arguments)]
        done = subprocess.run(command, input=text, capture_output=True, encoding="utf-8")
        assert done.returncode == 0, done.stderr
        return done.stdout

    return run


@pytest.fixture(scope="session")
def kenlm(unavailable):
    try:
        import kenlm
    except ImportError:
        unavailable("needs the kenlm module: run .ci/oracles")
    return kenlm


@pytest.fixture(scope="session")
def news(shared, tmp_path_factory, isolated):
    """A store with 5,000 sentences of news counted to order 5, and 150 others as its corpus."""
    folder = tmp_path_factory.mktemp("news")
    source = shared / "data" / "lm1b-sample" / "1b_benchmark.dev.tokens"
    lines = source.read_text(encoding="utf-8").split("\n")
    found = SimpleNamespace(
        train=folder / "train.txt",
        held_out=folder / "held_out.txt",
        sentences=lines[5000:5150],
        db=folder / "news.duckdb",
    )
    found.train.write_text("\n".join(lines[:5000]) + "\n", encoding="utf-8")
    found.held_out.write_text("\n".join(found.sentences) + "\n", encoding="utf-8")
    featurestore.ingest_ngrams(found.train, name="news", order=5, tokenized=True, db=found.db)
    featurestore.ingest_text([found.held_out], corpus="held_out", sentences="lines", db=found.db)
    return found


@pytest.fixture
def rows(db):
    """The rows of a query, on the test's store or another."""

    def run(query, store=db):
        from featurestore.store.connection import read

        with read(store) as connection:
            return connection.execute(query).fetchall()

    return run


@pytest.fixture
def write(tmp_path):
    """Write a file in the test's folder."""

    def run(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return path

    return run
