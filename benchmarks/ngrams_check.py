"""Compare the counts of the simulated archive with what grep and a Counter find in it.

python benchmarks/ngrams_check.py ARCHIVE SHARDS STORE

The sample is every n-gram that holds one of some words, which range from common to rare.
"""

import subprocess
import sys
import tarfile
from collections import Counter
from collections.abc import Iterator
from itertools import islice

import duckdb

EVERY, FIRST = 10_007, 2_000  # the sample's words, by their ids


def lines_with(words: list[str], archive: str, shards: int) -> Iterator[str]:
    command = ["grep", "-F", "-w", *(f"-e{word}" for word in words)]
    with tarfile.open(archive) as members:
        for member in islice(members, 1, shards + 1):  # the first is held out
            text = members.extractfile(member).read()
            found = subprocess.run(
                command, input=text, capture_output=True, check=True, env={"LC_ALL": "C"}
            )
            yield from found.stdout.decode().splitlines()


def check(archive: str, shards: int, store: str) -> None:
    connection = duckdb.connect(store, read_only=True, config={"memory_limit": "2GB"})
    order, tokens, sentences = connection.sql(
        "SELECT max_order, tokens, sentences FROM ngram_sources"
    ).fetchall()[0]
    ids = dict(connection.sql("SELECT word, w1 FROM ngrams_lm1b_words").fetchall())
    sample = [word for word, number in ids.items() if number % EVERY == FIRST]
    expected = Counter()
    for line in lines_with(sample, archive, shards):
        words = [ids.get(word, ids["<unk>"]) for word in ("<s>", *line.split(), "</s>")]
        places = [place for place, number in enumerate(words) if number % EVERY == FIRST]
        for k in range(1, order + 1):
            starts = {p - back for p in places for back in range(k)}
            expected.update(tuple(words[s : s + k]) for s in starts if 0 <= s <= len(words) - k)
    predecessors = Counter(ngram[1:] for ngram in expected)

    for k in range(1, order + 1):
        table = f"ngrams_lm1b_{k if k > 1 else 'words'}"
        # A sentence has two markers, and at least two words.
        (total,) = connection.sql(f"SELECT sum(n) FROM {table}").fetchall()[0]
        if k <= 5 and total != tokens + (3 - k) * sentences:
            sys.exit(f"The {k}-grams add up to {total}")
        columns = [f"w{place}" for place in range(1, k + 1)]
        rows = connection.sql(f"""
            SELECT {", ".join(columns)}, n, {"predecessors" if k < order else 0} FROM {table}
            WHERE {" OR ".join(f"{column} % {EVERY} = {FIRST}" for column in columns)}
        """).fetchall()
        wanted = [(*g, n, predecessors[g]) for g, n in expected.items() if len(g) == k]
        if not rows or sorted(rows) != sorted(wanted):
            sys.exit(f"The {k}-grams differ from a plain count")
    print(f"The totals agree, and so do {len(expected):,} n-grams of {len(sample)} words")


if __name__ == "__main__":
    check(sys.argv[1], int(sys.argv[2]), sys.argv[3])
