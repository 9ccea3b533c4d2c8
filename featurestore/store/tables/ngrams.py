"""N-gram counts in the store: a vocabulary and one table of word ids an order, for each source."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from featurestore.errors import FeaturestoreError, suggestion
from featurestore.store.base.connection import Connection, records
from featurestore.store.base.quoting import identifier, literal
from featurestore.text.normal_form import has_own_rules

if TYPE_CHECKING:
    from featurestore.text.tokenization import Tokenization

MAX_ORDER = 6
UNKNOWN_ID, START_ID, END_ID = range(3)
FIRST_WORD_ID = 3


@dataclass(frozen=True)
class CountsSource:
    """A row of `ngram_sources`."""

    source: str
    max_order: int
    complete_order: int
    tokens: int
    sentences: int
    types: int
    tokenization: str

    @property
    def conventions(self) -> "Tokenization":
        from featurestore.text.tokenization import Tokenization

        return Tokenization.from_json(self.tokenization)

    def table(self, order: int) -> str:
        """The table of one order. That of order 1 is the vocabulary."""
        return table_name(self.source, order)


def table_name(source: str, order: int) -> str:
    """`ngrams_web1t_words`, `ngrams_web1t_2` and so on, quoted."""
    return identifier(f"ngrams_{source}_{'words' if order == 1 else order}")


def id_columns(order: int, first: int = 1) -> str:
    """`w1, w2, w3`: the columns of a table that hold its word ids."""
    return ", ".join(f"w{position}" for position in range(first, order + 1))


def list_sources(connection: Connection) -> list[CountsSource]:
    """Every source, by name."""
    return [
        CountsSource(**row) for row in records(connection, "FROM ngram_sources ORDER BY source")
    ]


def get_source(connection: Connection, name: str | None) -> CountsSource:
    """The source of that name in any letter case, or the only one if no name is given."""
    sources = {source.source.lower(): source for source in list_sources(connection)}
    if not name and len(sources) == 1:
        return next(iter(sources.values()))
    if name and name.lower() in sources:
        return sources[name.lower()]
    problem = f'There are no counts called "{name}".' if name else "Name the counts with --counts."
    if not sources:
        raise FeaturestoreError(
            f"{problem} The store has none: add some with `featurestore ingest ngrams`."
        )
    names = [source.source for source in sources.values()]
    raise FeaturestoreError(f"{problem} {suggestion(name or '', names)}")


def split_counts(counts: str | None) -> tuple[str | None, Path | None]:
    """The name and the other store in `NAME`, `NAME@FILE` or `FILE.duckdb`."""
    name, _, file = (counts or "").partition("@")
    if not file and name.lower().endswith(".duckdb"):
        name, file = "", name
    return name or None, Path(file).expanduser().resolve() if file else None


def step_name(source: str) -> str:
    """The name of the step that counted a source."""
    return f"ingest ngrams {source}"


def drop_source(connection: Connection, name: str) -> None:
    """Take out a source's counts, if the store has them. Features made from them stay."""
    for source in list_sources(connection):
        if source.source.lower() == name.lower():
            for order in range(1, source.max_order + 1):
                connection.execute(f"DROP TABLE {source.table(order)}")
            connection.execute("DELETE FROM ngram_sources WHERE source = ?", [source.source])
            connection.execute("DELETE FROM steps WHERE name = ?", [step_name(source.source)])
            connection.execute("DELETE FROM resources WHERE name = ?", [f"counts:{source.source}"])


def put_source(connection: Connection, source: CountsSource) -> None:
    """List a source whose tables have been written, and describe them."""
    connection.execute(
        "INSERT INTO ngram_sources VALUES (?, ?, ?, ?, ?, ?, ?)", list(asdict(source).values())
    )
    for order in range(1, source.max_order + 1):
        table = source.table(order)
        columns = {f"w{k}": f"The id of word {k}." for k in range(1, order + 1)}
        if order == 1:
            columns = {
                "w1": "Its id: 0 is <unk>, 1 is <s>, 2 is </s>, then words by falling count.",
                "word": "The token. A marker's spelling in running text has a backslash first.",
            }
        columns["n"] = "How often it occurs."
        if order < source.max_order:
            columns["predecessors"] = "How many distinct tokens occur before it."
        about = f"The {order}-grams of {source.source}."
        connection.execute(f"COMMENT ON TABLE {table} IS {literal(about)}")
        for column, comment in columns.items():
            connection.execute(f"COMMENT ON COLUMN {table}.{column} IS {literal(comment)}")


def view_statements(connection: Connection) -> list[str]:
    """SQL that makes the view `ngram_counts` and the macro `ngram_count` anew."""
    sources = list_sources(connection)
    words = [f"word{k}" for k in range(1, MAX_ORDER + 1)]
    no_rows = f"SELECT NULL::VARCHAR, NULL::INTEGER, {'NULL::VARCHAR, ' * MAX_ORDER}NULL::BIGINT"
    selects = [_as_words(s, order) for s in sources for order in range(1, s.max_order + 1)]
    comments = {
        "source": "The name of the counts.",
        "ord": "The number of words in the n-gram.",
        **{word: f"Word {word[-1]}, or NULL in a shorter n-gram." for word in words},
        "n": "How often it occurs. <s> starts a sentence and </s> ends one.",
    }
    cases = "".join(
        f"WHEN lower(counts_name) = {literal(source.source.lower())} THEN {_one_count(source)}\n"
        for source in sources
    )
    return [
        f"CREATE OR REPLACE VIEW ngram_counts ({', '.join(comments)}) AS\n"
        + "\nUNION ALL\n".join(selects or [f"{no_rows} WHERE false"]),
        *(f"COMMENT ON COLUMN ngram_counts.{c} IS {literal(text)}" for c, text in comments.items()),
        f"""CREATE OR REPLACE MACRO ngram_count(counts_name, ngram_text) AS CASE
        WHEN counts_name IS NULL OR ngram_text IS NULL THEN NULL::BIGINT
        {cases}ELSE error('There are no counts called ' || counts_name || '. See ngram_sources.')
        END""",
        "COMMENT ON MACRO ngram_count IS 'The count of tokens separated by spaces, or 0.'",
    ]


def _as_words(source: CountsSource, order: int) -> str:
    head = f"SELECT {literal(source.source)}, {order}"
    padding = "NULL::VARCHAR, " * (MAX_ORDER - order)
    if order == 1:
        return f"{head}, word, {padding}n FROM {source.table(1)} WHERE n > 0"
    positions = range(1, order + 1)
    words = "".join(f"v{k}.word, " for k in positions)
    joins = " ".join(f"JOIN {source.table(1)} v{k} ON v{k}.w1 = g.w{k}" for k in positions)
    return f"{head}, {words}{padding}g.n FROM {source.table(order)} g {joins}"


def _one_count(source: CountsSource) -> str:
    """Words become ids first, so that the large table is filtered on integers.

    Inner columns get odd names, or they would capture an argument such as the caller's `word`.
    """
    conventions = json.loads(source.tokenization)
    text = "lower(ngram_text)" if conventions["lowercase"] else "ngram_text"
    if conventions["lowercase"] and has_own_rules(conventions["language"]):
        text = f"normal_form(ngram_text, {literal(conventions['language'])})"
    text = f"strip_accents({text})" if conventions["fold_accents"] else text
    parts = f"string_split_regex(trim({text}, ' '), ' +')"
    vocabulary = f"(SELECT w1 AS _id, word AS _word FROM {source.table(1)})"
    branches = []
    for order in range(1, source.max_order + 1):
        positions = range(1, order + 1)
        ids = ", ".join(f"w{k} AS _w{k}" for k in positions)
        matches = " AND ".join(
            f"_w{k} = (SELECT _id FROM {vocabulary} WHERE _word = {parts}[{k}])" for k in positions
        )
        branches.append(
            f"SELECT _n FROM (SELECT {ids}, n AS _n FROM {source.table(order)}) "
            f"WHERE len({parts}) = {order} AND lower(counts_name) = "
            f"{literal(source.source.lower())} AND {matches}"
        )
    too_long = literal(f"{source.source} has n-grams of up to {source.max_order} tokens.")
    return (
        f"CASE WHEN len({parts}) > {source.max_order} THEN error({too_long}) "
        f"ELSE (SELECT coalesce(sum(_n), 0)::BIGINT FROM ({' UNION ALL '.join(branches)})) END"
    )
