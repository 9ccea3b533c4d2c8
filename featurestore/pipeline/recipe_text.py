"""A corpus's steps written out as a recipe, whether a recipe or single commands ran them."""

from typing import Any

import tomli_w

from featurestore.listing import section_of
from featurestore.store.base.connection import Connection, records
from featurestore.store.kinds import kind_of
from featurestore.store.tables.corpora import Corpus
from featurestore.store.tables.ngrams import split_counts
from featurestore.store.tables.steps import recorded_steps
from featurestore.store.views.user_views import user_sets

_HEADER = """\
# The steps that made this corpus. To run them again, put their input files beside this file and
# give it to `featurestore build`. The table `steps` has the checksums and the versions.

"""


def recipe_text(connection: Connection, corpus: Corpus) -> str:
    """The TOML of a recipe that builds the corpus from its source files."""
    recipe: dict[str, Any] = vars(corpus) | {"counts": split_counts(corpus.counts)[0]}
    is_used = "corpus = $1 OR name IN (SELECT step FROM stored_features WHERE corpus ISNULL)"
    for step in recorded_steps(connection, is_used, corpus.corpus):
        if (kind := kind_of(step.command)) and (options := kind.as_section(step)) is not None:
            family, _, name = section_of(step.command).rpartition(".")
            sections = recipe.setdefault(family, {}) if family else recipe
            sections.setdefault(name, []).append(options)
    rules = "SELECT rule FROM exclusions WHERE corpus = ? AND sources IS NULL ORDER BY position"
    if found := [row["rule"] for row in records(connection, rules, [corpus.corpus])]:
        recipe["exclude"] = [{"rules": list(dict.fromkeys(found))}]
    sets = [
        {
            "name": row["name"],
            **({"sql": row["query"]} if row["query"] else {"features": row["features"]}),
            "across_sentences": row["across_sentences"],
            "materialize": row["materialized"],
        }
        for row in user_sets(connection)
    ]
    recipe["sets"] = [*sets, *recipe.get("sets", ())] or None
    return _HEADER + tomli_w.dumps(_without_nulls(recipe), multiline_strings=True)


def _without_nulls(value: Any) -> Any:
    """TOML has no null."""
    if isinstance(value, dict):
        return {key: _without_nulls(each) for key, each in value.items() if each is not None}
    return [_without_nulls(each) for each in value] if isinstance(value, list) else value
