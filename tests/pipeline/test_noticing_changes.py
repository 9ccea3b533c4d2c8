"""A build notices every kind of change, and has nothing to do once it has built it."""

import os
import subprocess
import sys

import pytest

import featurestore
from featurestore.pipeline.targets import Builder

pytestmark = pytest.mark.slow


@pytest.fixture
def recipe(tmp_path, db):
    (tmp_path / "texts").mkdir()
    (tmp_path / "texts/a.txt").write_text("The cat sat.")
    (path := tmp_path / "study.toml").write_text(
        'corpus = "c"\n[[text]]\nfiles = ["texts/*.txt"]\n'
        '[[sets]]\nname = "mine"\nfeatures = "length"\n'
    )
    featurestore.build(path, db=db)
    assert is_built(path, db)
    return path


def is_built(recipe, db):
    return not featurestore.build(recipe, db=db).ran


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
        assert is_built(recipe, db)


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


def test_a_link_to_the_recipe_is_followed_to_where_it_points_now(recipe, db):
    (other := recipe.with_name("other.toml")).write_text(recipe.read_text().replace("mine", "more"))
    link = recipe.with_name("current.toml")
    for target, ran in ((recipe, []), (other, ["define more"])):
        link.symlink_to(target)
        assert featurestore.build(link, db=db).ran == ran
        link.unlink()
    with pytest.raises(featurestore.FeaturestoreError, match="There is no data set"):
        featurestore.build(link, db=db)


def test_a_standing_warning_is_given_at_each_build(recipe, db, capsys):
    (other := recipe.with_name("other.txt")).write_text("By hand.")
    featurestore.ingest_text(other, corpus="c", db=db)
    for _ in range(2):
        featurestore.build(recipe, db=db)
        assert "which the recipe doesn't list" in capsys.readouterr().err
