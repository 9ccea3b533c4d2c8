"""When a text changes, its readings and cloze answers follow their words or stop the change."""

import polars as pl

from featurestore.errors import FeaturestoreError
from featurestore.progress import note, warn
from featurestore.store.connection import Connection, column_types, registered
from featurestore.store.observations import has_readings, observations_table
from featurestore.store.quoting import identifier
from featurestore.text.alignment import align
from featurestore.text.differences import difference


def tables_on_words(connection: Connection, corpus: str) -> list[str]:
    """The tables of data that were collected on words, and so can't be computed again."""
    cloze = connection.execute("""
        SELECT table_name FROM duckdb_columns() JOIN duckdb_tables() USING (table_oid, table_name)
        WHERE duckdb_tables.schema_name = 'main' AND column_name = 'token_id'
            AND starts_with(table_name, 'cloze') AND duckdb_tables.comment IS NOT NULL
            AND table_name NOT IN (SELECT name FROM feature_sets)
    """).fetchall()
    readings = [observations_table(corpus)] if has_readings(connection, corpus) else []
    return [*readings, *(identifier(name) for (name,) in cloze)]


def move_rows(
    connection: Connection, corpus: str, old: pl.DataFrame, new: pl.DataFrame, discard: bool
) -> None:
    """Give the rows on the `old` words the token ids of the same words in `new`."""
    moved = 0
    with registered(connection, "moves", _moves(old, new).to_arrow()):
        for table in tables_on_words(connection, corpus):
            size = "region_words" if "region_words" in column_types(connection, table) else "1"
            orphaned = f"moves.old_id = token_id AND moves.unbroken < {size}"
            lost = connection.execute(f"""
                SELECT moves.text_id, moves.word_no, moves.word, sum(count(*)) OVER ()
                FROM {table} JOIN moves ON {orphaned}
                GROUP BY moves.text_id, moves.word_no, moves.word, old_id ORDER BY old_id LIMIT 1
            """).fetchall()
            if lost:
                _refuse_or_warn(lost[0], discard)
                connection.execute(f"DELETE FROM {table} USING moves WHERE {orphaned}")
            moved += _renumber(connection, table)
        _renumber(connection, "alignments")
    if moved:
        note(f"Words changed in {old['text_id'].n_unique():,} text(s). {moved:,} rows followed.")


def _renumber(connection: Connection, table: str) -> int:
    update = f"UPDATE {table} SET token_id = moves.new_id FROM moves WHERE token_id = moves.old_id"
    return int(connection.execute(update).fetchall()[0][0])


def _refuse_or_warn(first: tuple[str, int, str, int], discard: bool) -> None:
    text_id, word_no, word, rows = first
    lost = (
        f"{rows:,} row(s) of readings or cloze answers are on words that changed or went. "
        f'The first is word {word_no} of text {text_id}, "{word}".'
    )
    if not discard:
        raise FeaturestoreError(
            f"{lost} Nothing was changed.\nTo drop those rows, add --discard (in a recipe, "
            "discard = true), then ingest their files again. Or use another --corpus."
        )
    warn(f"{lost} They were dropped.")


def _moves(old: pl.DataFrame, new: pl.DataFrame) -> pl.DataFrame:
    """Each old word's new id, and how many words from it on are still side by side."""
    after = new.partition_by("text_id", as_dict=True)
    new_ids: list[int | None] = []
    unbroken: list[int] = []
    for key, before in old.group_by("text_id", maintain_order=True):
        ids: list[int | None] = [None] * before.height
        if key in after:
            was, now = before["word"].to_list(), after[key]["word"].to_list()
            for link in align(was, now):
                if link.n_rows == link.n_words == 1 and difference(was[link.row], now[link.word]):
                    ids[link.row] = after[key]["token_id"][link.word]
        lengths = [0] * len(ids)
        for index, new_id in reversed(list(enumerate(ids))):
            if new_id is not None:
                follows = ids[index + 1 : index + 2] == [new_id + 1]
                lengths[index] = 1 + (lengths[index + 1] if follows else 0)
        new_ids += ids
        unbroken += lengths
    return old.select("text_id", "word_no", "word", old_id="token_id").with_columns(
        new_id=pl.Series(new_ids, dtype=pl.Int64), unbroken=pl.Series(unbroken, dtype=pl.Int64)
    )
