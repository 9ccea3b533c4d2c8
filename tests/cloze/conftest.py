import shutil

import pytest

import featurestore
from featurestore.store.connection import read

TEXTS = """text_id,text
song,Ella cantó la canción.
tea,She didn't like cold tea. She drank it.
rain,She didn't like the rain.
"""


@pytest.fixture(scope="session")
def three_texts(tmp_path_factory):
    folder = tmp_path_factory.mktemp("texts")
    (folder / "texts.csv").write_text(TEXTS, encoding="utf-8")
    featurestore.ingest_text([folder / "texts.csv"], corpus="c", db=folder / "a.duckdb")
    return folder / "a.duckdb"


class Study:
    """A store with three short texts, and a folder for files."""

    def __init__(self, db):
        self.db = db

    def file(self, text, name="answers.csv"):
        (path := self.db.parent / name).write_text(text, encoding="utf-8")
        return path

    def cloze(self, text, name="answers.csv", **options):
        return featurestore.ingest_cloze([self.file(text, name)], db=self.db, **options)

    def norms(self, text, name="n", **options):
        path = self.file(text, f"{name}.csv")
        return featurestore.ingest_norms(path, name=name, db=self.db, **options)

    def sql(self, query):
        with read(self.db) as connection:
            return connection.execute(query).fetchall()

    def scored(self, columns="cloze_n, cloze_p"):
        return self.sql(
            f"SELECT word, {columns} FROM token_features WHERE cloze_n NOTNULL ORDER BY token_id"
        )


@pytest.fixture
def study(three_texts, db):
    shutil.copy(three_texts, db)
    return Study(db)
