"""The design of an experiment: which of its columns a store has, and for which rows."""

from featurestore.store.base.connection import Connection, scalar
from featurestore.store.tables.covariates import list_covariates

WORD_DESIGN = {
    "item": "The item, of which each condition is a version.",
    "condition": "The condition. Practice and filler trials have their own.",
    "region": "The region's name, or else its number.",
}
DESIGN = WORD_DESIGN | {"trial_no": "The trial's place in the reader's order, from 1."}
BLANK = "⬚"  # stands for the words of a region or a text, until stimuli spell them out
# A row for each word that has a design, from its stimuli or from its readings.
DESIGN_VIEW = "stored.word_design"


def stimulus_types(connection: Connection) -> dict[str, dict[str, str]]:
    """For each corpus, the columns that its stimuli fill. Whole numbers are INTEGER."""
    if not scalar(connection, "SELECT 1 FROM stimulus_design LIMIT 1"):
        return {}
    tests = (f"bool_and({name} SIMILAR TO '0|-?[1-9]\\d{{0,8}}')" for name in WORD_DESIGN)
    query = f"""
        SELECT corpus, {", ".join(tests)} FROM stimulus_design JOIN tokens USING (token_id)
        GROUP BY corpus ORDER BY corpus
    """
    return {
        corpus: {
            name: "INTEGER" if is_whole else "VARCHAR"
            for name, is_whole in zip(WORD_DESIGN, whole, strict=True)
            if is_whole is not None
        }
        for corpus, *whole in connection.execute(query).fetchall()
    }


def on_words(connection: Connection) -> list[str]:
    """The design's columns in `token_features`: those with values, whose names no feature has.

    Then come the covariates that are the same for all readers.
    """
    query = """
        SELECT lower(name), false FROM reading_columns WHERE role = 'covariate'
        UNION ALL SELECT lower(name), true FROM features
    """
    rows = set(connection.execute(query).fetchall())
    rows |= {(name, False) for types in stimulus_types(connection).values() for name in types}
    names = [name for name in WORD_DESIGN if (name, False) in rows and (name, True) not in rows]
    given = {c.name.lower(): c.name for c in list_covariates(connection) if not c.level.by_reader}
    return [*names, *given.values()]
