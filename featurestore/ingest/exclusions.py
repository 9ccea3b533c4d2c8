"""Exclusions: rules that keep rows out of `readings`. They are counted, and delete nothing."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, fields, replace
from typing import Annotated, Any

import duckdb

from featurestore.errors import FeaturestoreError, InTheWayError, choose
from featurestore.ingest.exclusion_rules import (
    ACCURACY,
    TRIM,
    ComputedRules,
    accuracies,
    rows_of_rule,
)
from featurestore.options import Argument, OnCorpus, Option, takes
from featurestore.progress import note, warn
from featurestore.store import planning
from featurestore.store.base.connection import Connection, column_types, records, scalar
from featurestore.store.base.files import digest
from featurestore.store.base.quoting import identifier, literal
from featurestore.store.kinds import Stage, StepKind
from featurestore.store.reading import read
from featurestore.store.tables import steps
from featurestore.store.tables.corpora import get_corpus
from featurestore.store.tables.design import stimulus_types
from featurestore.store.tables.observations import (
    columns_by_corpus,
    has_readings,
    observations_table,
    reading_columns,
)
from featurestore.store.tables.steps import Outcome, Step
from featurestore.store.views.terms import as_list
from featurestore.store.writing import write

Rules = str | Sequence[str] | None
_Owned = tuple[str, str | None]  # a rule, and the step that gave it


@dataclass(frozen=True)
class ExcludeOptions(ComputedRules, OnCorpus):
    rules: Annotated[
        Rules, Argument('SQL conditions for rows to leave out, such as "gaze_ms < 80".')
    ] = None
    _: KW_ONLY
    readers: Annotated[Rules, Option("A reader to leave out.", "--reader")] = None
    add: bool = False


def _merged(earlier: dict[str, Any], section: Mapping[str, Any]) -> dict[str, Any]:
    """`exclude` sets all of a corpus's rules, so a recipe's sections for it make one call."""
    options = dict(section)
    computed = {f.name: options.pop(f.name) for f in fields(ComputedRules) if f.name in options}
    if worded := ComputedRules(**computed).worded():
        options["rules"] = [*as_list(options.get("rules")), *worded]
    lists = [key for key in options if key in ("rules", "readers")]
    return earlier | options | {k: [*earlier.get(k, []), *as_list(options[k])] for k in lists}


@StepKind(Stage.RULES, as_section=lambda step: None, merge=_merged)
@takes(ExcludeOptions)
def exclude(options: ExcludeOptions) -> Outcome:
    """Set your rules for a whole corpus, or `add` to them. Those of recipes and of files stay.

    A rule is a SQL condition that is true of the rows to leave out, such as `gaze_ms < 80`.
    In a recipe, this sets that recipe's rules. `by_condition` in the results has the counts for
    each condition, if the readings have any.
    """
    outcome = _set_rules(options)
    with read(options.db) as connection:
        corpus = get_corpus(connection, options.corpus).corpus
        return replace(
            outcome, results={**outcome.results, **counts_by_condition(connection, corpus)}
        )


def _set_rules(options: ExcludeOptions) -> Outcome:
    with read(options.db) as connection:
        corpus = get_corpus(connection, options.corpus).corpus
        recipe = planning.asking_recipe()
        name = f"exclude on {corpus}" + (f" by {recipe}" if recipe else "")
        step = planning.plan(options.db, name, "exclude", corpus=corpus)
        before, after = _rules_before_and_after(connection, step, options)
        if before == after:
            return Outcome(name, False, _counts(connection, corpus))
    with write(options.db) as connection:
        # Asked again, as another command may have changed the rules since.
        before, after = _rules_before_and_after(connection, step, options)
        for rule, owner in [each for each in before if each not in after]:
            row = "corpus = ? AND sources IS NULL AND rule = ? AND step IS NOT DISTINCT FROM ?"
            if (rule, name) in after and (rule, name) not in before:
                change = f"UPDATE exclusions SET step = {literal(name)}"
                before.append((rule, name))
            else:
                change = "DELETE FROM exclusions"
            connection.execute(f"{change} WHERE {row}", [corpus, rule, owner])
        _insert(
            connection, corpus, [rule for rule, by in after if (rule, by) not in before], None, name
        )
        apply_exclusions(connection, corpus, even_without_rules=True)
        step = replace(step, settings={"rules": [rule for rule, by in after if by == name]})
        return steps.record(connection, step, _counts(connection, corpus))


def _rules_before_and_after(
    connection: Connection, step: Step, options: ExcludeOptions
) -> tuple[list[_Owned], list[_Owned]]:
    """The rules that this step may change, as they are and as they should be.

    The user may change all that no recipe gave. A recipe may change its own, and take over one
    that it lists and that is older than the record of who gave what.
    """
    corpus = str(step.corpus)
    if not has_readings(connection, corpus):
        raise FeaturestoreError(f"{corpus} has no readings. Add them with `ingest readings`.")
    computed = options.worded()
    given = _all(connection, corpus, [*as_list(options.rules), *computed], options.readers)
    query = "SELECT count(correct) FROM question_responses WHERE corpus = ?"
    if any(map(ACCURACY.fullmatch, given)) and not scalar(connection, query, [corpus]):
        raise FeaturestoreError(
            f"{corpus} has no scored questions, so no reader has an accuracy. Ingest readings "
            "that have them: an experiment's own files, or a table with a 0/1 column `correct`."
        )
    rows = connection.execute(
        """
        SELECT rule, step, coalesce(step IN (SELECT step FROM stored.recipe_steps), false)
        FROM exclusions WHERE corpus = ? AND sources IS NULL ORDER BY position
        """,
        [corpus],
    ).fetchall()
    before = [
        (rule, owner)
        for rule, owner, is_a_recipes in rows
        if owner == step.name
        or (owner is None and rule in given if step.listed_by else not is_a_recipes)
    ]
    kept = [(rule, step.name if rule in given else owner) for rule, owner in before]
    if step.listed_by or not options.add:
        kept = [(rule, owner) for rule, owner in kept if rule in given]
    return before, list(dict.fromkeys([*kept, *((rule, step.name) for rule in given)]))


def put_file_rules(
    connection: Connection, corpus: str, sources: Sequence[str], rules: Rules, readers: Rules
) -> list[dict[str, Any]]:
    """Replace the rules of these files, and apply all of the corpus's. Returns their counts."""
    query = "SELECT position, rule, sources FROM exclusions WHERE corpus = ? AND sources NOTNULL"
    wanted = _all(connection, corpus, rules, readers)
    for position, rule, files in connection.execute(query, [corpus]).fetchall():
        rest = [file for file in files if file not in sources]
        if rest != files:
            if rule not in wanted:
                note(f"The rule {rule} was not given again, and no longer applies to these rows.")
            where = f"WHERE corpus = {literal(corpus)} AND position = {position}"
            if rest:
                connection.execute(f"UPDATE exclusions SET sources = ? {where}", [rest])
            else:
                connection.execute(f"DELETE FROM exclusions {where}")
    _insert(connection, corpus, wanted, list(sources))
    apply_exclusions(connection, corpus)
    return _rules(connection, corpus)


def apply_exclusions(connection: Connection, corpus: str, even_without_rules: bool = False) -> None:
    """Mark each row with the first rule that is true of it, and count the rows of each rule."""
    if not has_readings(connection, corpus):
        return
    rules = records(connection, "FROM exclusions WHERE corpus = ? ORDER BY position", [corpus])
    if rules or even_without_rules:
        _mark_rows(connection, corpus, rules)
    _publish(connection, corpus, rules)


def _mark_rows(connection: Connection, corpus: str, rules: list[dict[str, Any]]) -> None:
    table, scope = observations_table(corpus), rule_scope(connection, corpus)
    residuals = reading_columns(connection, corpus, "residual")
    connection.execute(f"UPDATE {table} SET excluded_by = NULL WHERE excluded_by IS NOT NULL")
    trims = [row["rule"] for row in rules if TRIM.fullmatch(row["rule"])]
    for row in sorted(rules, key=lambda row: row["rule"] in trims):
        files = f"source IN ({', '.join(map(literal, row['sources'] or ()))})"
        seen = f"(FROM ({scope}) WHERE {files if row['sources'] else 'true'})"
        try:
            rows = rows_of_rule(row["rule"], corpus, seen, trims)
            if any(name.lower() in row["rule"].lower() for name in residuals):
                column_types(connection, f"({rows})")  # inside the UPDATE, it would find them
            marked = scalar(
                connection,
                f"UPDATE {table} SET excluded_by = {literal(row['rule'])} "
                f"WHERE excluded_by IS NULL AND rowid IN ({rows})",
            )
            if ACCURACY.fullmatch(row["rule"]):
                _warn_of_the_unasked(connection, row["rule"], corpus, seen)
        except (duckdb.ProgrammingError, duckdb.DataError, duckdb.PermissionException) as error:
            raise _bad_rule(row["rule"], error, residuals) from error
        connection.execute(
            "UPDATE exclusions SET n_rows = ? WHERE corpus = ? AND position = ?",
            [marked, corpus, row["position"]],
        )


def _warn_of_the_unasked(connection: Connection, rule: str, corpus: str, scope: str) -> None:
    query = f"""
        SELECT list(DISTINCT reader ORDER BY reader) FROM {scope}
        ANTI JOIN ({accuracies(rule, corpus, scope)}) USING (reader)
    """
    if readers := scalar(connection, query):
        warn(
            f"{len(readers):,} reader(s), such as {readers[0]}, have no scored question, "
            f'so the rule "{rule}" keeps them.'
        )


def _publish(connection: Connection, corpus: str, rules: list[dict[str, Any]]) -> None:
    """Let what was computed from the readings know that they changed. Residuals are such."""
    others = ["source", "excluded_by", *reading_columns(connection, corpus, "residual")]
    query = f"""
        SELECT count(*), sum(hash(*COLUMNS(* EXCLUDE ({", ".join(map(identifier, others))}))))
        FROM {observations_table(corpus)}
    """
    texts = list(dict.fromkeys(row["rule"] for row in rules))
    state = [connection.execute(query).fetchall(), texts]
    if any(map(ACCURACY.fullmatch, texts)) or (texts and _design_of_stimuli(connection, corpus)):
        # These rules read other tables too, so the rows and the rules don't settle the outcome.
        query = f"SELECT sum(hash(token_id, reader, trial)) FROM {observations_table(corpus)}"
        state.append(scalar(connection, f"{query} WHERE excluded_by NOTNULL"))
    steps.publish(connection, f"readings:{corpus}", digest(state))


def _design_of_stimuli(connection: Connection, corpus: str) -> dict[str, str]:
    """Of item, condition and region, those that the stimuli have and the readings lack."""
    own = set(map(str.lower, column_types(connection, observations_table(corpus))))
    types = stimulus_types(connection).get(corpus, {})
    return {name: sql_type for name, sql_type in types.items() if name not in own}


def rule_scope(connection: Connection, corpus: str) -> str:
    """What a rule may name: the corpus's own columns, its design, and the keys of the word."""
    table = observations_table(corpus)
    own = (column for column in columns_by_corpus(connection)[corpus] if column.role != "residual")
    design = _design_of_stimuli(connection, corpus)
    columns = [f"rows.{column.selected}" for column in own]
    columns += [f"design.{name}::{sql_type} AS {name}" for name, sql_type in design.items()]
    numbered = scalar(connection, f"SELECT bool_and(trial SIMILAR TO '\\d{{1,9}}') FROM {table}")
    return f"""
        SELECT
            rows.rowid AS row_key, rows.trial AS row_trial, rows.excluded_by AS row_excluded_by,
            rows.source, reader, region_words, tokens.*, {", ".join(columns)},
            trial{"::INTEGER" if numbered else ""} AS trial
        FROM {table} AS rows JOIN tokens USING (token_id)
        {"LEFT JOIN stimulus_design AS design USING (token_id)" if design else ""}
    """


def _bad_rule(rule: str, error: Exception, residuals: Iterable[str]) -> FeaturestoreError:
    cause = " ".join(str(error).split("\n\n")[0].split())
    if named := next((name for name in residuals if f'"{name}" not found' in cause), None):
        cause = f"{named} is a residual, which is fitted on the rows that the rules leave."
    return InTheWayError(
        f'The exclusion "{rule}" can\'t be applied, so nothing was changed: {cause}\n'
        'Write a SQL condition on the columns of the readings, such as "gaze_ms < 80.5".',
        "exclude",
    )


def _all(connection: Connection, corpus: str, rules: Rules, readers: Rules) -> list[str]:
    found = []
    if readers:
        query = f"SELECT DISTINCT reader FROM {observations_table(corpus)} WHERE reader NOTNULL"
        known = [reader for (reader,) in connection.execute(query).fetchall()]
        found = [f"reader = {literal(choose('reader', name, known))}" for name in as_list(readers)]
    return list(dict.fromkeys([*found, *(rule.strip() for rule in as_list(rules))]))


def _insert(
    connection: Connection,
    corpus: str,
    rules: Sequence[str],
    sources: list[str] | None,
    step: str | None = None,
) -> None:
    for rule in rules:
        connection.execute(
            """
            INSERT INTO exclusions (corpus, position, rule, sources, n_rows, step)
            SELECT $1, coalesce(max(position), 0) + 1, $2, $3, 0, $4
            FROM exclusions WHERE corpus = $1
            """,
            [corpus, rule, sources, step],
        )


def _rules(connection: Connection, corpus: str) -> list[dict[str, Any]]:
    query = "SELECT rule, n_rows AS rows FROM exclusions WHERE corpus = ? ORDER BY position"
    return records(connection, query, [corpus])


def counts_by_condition(connection: Connection, corpus: str) -> dict[str, Any]:
    """Each condition's number of `rows`, and how many each rule has `excluded`."""
    scope = f"({rule_scope(connection, corpus)})"
    if "condition" not in map(str.lower, column_types(connection, scope)):
        return {}
    query = f"""
        SELECT condition, sum(n) AS rows, list((rule, n) ORDER BY rule) AS counts
        FROM (SELECT condition, row_excluded_by AS rule, count(*) AS n FROM {scope} GROUP BY ALL)
        GROUP BY condition ORDER BY condition
    """
    rows = records(connection, query)
    for row in rows:
        row["excluded"] = {rule: n for rule, n in row.pop("counts") if rule}
    return {"by_condition": rows} if any(row["condition"] is not None for row in rows) else {}


def _counts(connection: Connection, corpus: str) -> dict[str, Any]:
    rows = scalar(connection, f"SELECT count(*) FROM {observations_table(corpus)}")
    return {"rows": rows, "exclusions": _rules(connection, corpus)}
