"""A build with nothing to do knows so from its receipt, and any change is still noticed."""

import os
import shutil
import subprocess
import sys

import pytest

import featurestore
from featurestore.pipeline.receipt import Receipt
from featurestore.pipeline.targets import Builder
from featurestore.store.base.location import packaged


@pytest.fixture
def recipe(tmp_path, db):
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts/a.txt").write_text("The cat sat.")
    (path := tmp_path / "study.toml").write_text(
        'corpus = "c"\n[[text]]\nfiles = ["texts/*.txt"]\n'
        '[[sets]]\nname = "mine"\nfeatures = "length"\n'
    )
    featurestore.build(path, db=db)
    assert holds(path, db)
    return path


def holds(recipe, db):
    return Receipt.of(db, [recipe], None, None).holds()


def test_each_kind_of_change_is_built(recipe, db):
    def edit_keeping_size_and_time():
        status = (text := recipe.parent / "texts/a.txt").stat()
        text.write_text("The dog sat.")
        os.utime(text, ns=(status.st_atime_ns, status.st_mtime_ns))

    for change in (
        edit_keeping_size_and_time,
        lambda: (recipe.parent / "texts/b.txt").write_text("It ran."),
        lambda: (recipe.parent / "texts/b.txt").unlink(),
        lambda: recipe.write_text(recipe.read_text().replace("length", "zipf")),
        lambda: featurestore.remove(set_name="mine", db=db),
        db.unlink,
    ):
        change()
        assert featurestore.build(recipe, db=db).ran
        assert holds(recipe, db)


def test_what_another_program_changes_during_a_build_is_built_next_time(recipe, db, monkeypatch):
    def interrupted(*arguments):
        build_all(*arguments)
        remove = ["-m", "featurestore", "remove", "--set", "mine", "--yes", "--db", db]
        subprocess.run([sys.executable, *remove], check=True, capture_output=True)

    build_all = Builder.build_all
    (recipe.parent / "texts/b.txt").write_text("It ran.")
    with monkeypatch.context() as patch:
        patch.setattr(Builder, "build_all", interrupted)
        featurestore.build(recipe, db=db)
    assert featurestore.build(recipe, db=db).ran == ["define mine"]


def test_a_standing_warning_is_given_at_each_build(recipe, db, capsys):
    (other := recipe.with_name("other.txt")).write_text("By hand.")
    featurestore.ingest_text(other, corpus="c", db=db)
    for _ in range(2):
        featurestore.build(recipe, db=db)
        assert "which the recipe doesn't list" in capsys.readouterr().err


def test_everyday_commands_import_only_what_they_use(tmp_path):
    def imported(*arguments):
        command = [sys.executable, "-X", "importtime", "-m", "featurestore", *arguments]
        done = subprocess.run(command, check=True, capture_output=True, text=True, cwd=tmp_path)
        return {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}

    shutil.copytree(packaged("corpora") / "demo", tmp_path / "study")
    new = imported("build", "study/demo.toml")
    assert "polars" in new and "pandas.core" not in new
    model = ("--baseline", "gaze_ms ~ length + (1|reader)", "--add", "zipf")
    assert not {"pandas.core", "polars", "numpy.f2py.f2py2e"} & imported("compare", *model)
    assert not {"numpy", "polars", "pyarrow"} & imported("build", "study/demo.toml")
    fit = ("--features", "length", "--target", "gaze_ms", "--model", "linear")
    assert not {"pandas.core", "torch._dynamo", "sympy"} & imported("train", *fit)
