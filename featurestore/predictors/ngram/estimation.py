"""A back-off model in SQL, for some n-grams or for all.

The result has the form of an ARPA file. `probabilities_k` holds p(w | h) for the k-grams that the
model lists, and `weights_k` the back-off weight of their contexts h. For any other k-gram,
p(w | h) = weight(h) · p(w | h′), where h′ is h without its first word.
"""

from dataclasses import dataclass, field

from featurestore.predictors.ngram.discounts import (
    EPSILON,
    FALLBACK_DISCOUNTS,
    good_turing_ratios,
    kneser_ney_discounts,
)
from featurestore.predictors.ngram.smoothing import Smoothing
from featurestore.progress import warn
from featurestore.store.base.connection import Connection
from featurestore.store.tables.ngrams import START_ID, UNKNOWN_ID, CountsSource, id_columns


@dataclass
class Estimator:
    """Makes the model's temporary tables on a connection."""

    connection: Connection
    source: CountsSource
    smoothing: Smoothing
    only_wanted: bool
    """Whether to cover only the n-grams in the relations `wanted_2` and up."""
    discounts: dict[int, list[float]] = field(default_factory=dict)

    def run(self) -> None:
        katz = self.smoothing.method == "katz"
        for order in range(1, self.smoothing.order + 1):
            (self._katz if katz else self._kneser_ney)(order)

    def _create(self, table: str, query: str) -> None:
        self.connection.execute(f"CREATE OR REPLACE TEMP TABLE {table} AS {query}")

    def _rows(self, order: int, count: str) -> str:
        """One order's n-grams with the count c. `<s>` is never predicted, so it is no unigram."""
        rows = f"SELECT {id_columns(order)}, {count} AS c FROM {self.source.table(order)}"
        return f"{rows} WHERE w1 <> {START_ID}" if order == 1 else rows

    def _counts_of_counts(self, rows: str, highest: int) -> dict[int, int]:
        # Most n-grams are seen once, and those are quicker to count than to group.
        query = f"""
            SELECT 1, count(*) FROM ({rows}) WHERE c = 1 UNION ALL
            SELECT c, count(*) FROM ({rows}) WHERE c BETWEEN 2 AND {highest} GROUP BY c"""
        return dict(self.connection.execute(query).fetchall())

    def _successors(self, order: int, rows: str) -> str:
        """The rows that continue a context of interest: all that its probabilities depend on."""
        if not self.only_wanted:
            return f"({rows})"
        context = id_columns(order - 1)
        self._create("successors", f"FROM ({rows}) SEMI JOIN wanted_{order} USING ({context})")
        return "successors"

    def _kneser_ney(self, order: int) -> None:
        """p(w | h) = (c − D(c)) / Σc + γ(h) · p(w | h′), with γ(h) = ΣD(c) / Σc.

        Below the top order, c is the number of distinct predecessors, unless the n-gram starts a
        sentence. Below the unigrams is the uniform distribution, with `<unk>` as one word.
        """
        adjusted = f"CASE WHEN w1 = {START_ID} THEN n ELSE predecessors END"
        rows = self._rows(order, "n" if order == self.smoothing.order else adjusted)
        amounts = kneser_ney_discounts(self._counts_of_counts(rows, 4))
        if amounts is None:
            amounts = FALLBACK_DISCOUNTS
            warn(
                f"{self.source.source} has too little text to estimate the discounts of order "
                f"{order}, so they are 0.5, 1 and 1.5, as with lmplz --discount_fallback."
            )
        self.discounts[order] = list(amounts)
        once, twice, more = (f"{amount:.17e}" for amount in amounts)
        discount = f"CASE c WHEN 0 THEN 0 WHEN 1 THEN {once} WHEN 2 THEN {twice} ELSE {more} END"
        if order == 1:
            self._create(
                "probabilities_1",
                f"""SELECT w1, (c - {discount} + spread) / total AS p
                FROM ({rows}), (
                    SELECT sum(c)::DOUBLE AS total, avg({discount}) AS spread FROM ({rows})
                )""",
            )
            return

        ids, context = id_columns(order), id_columns(order - 1)
        successors = self._successors(order, rows)
        self._create(
            f"weights_{order}",
            f"""SELECT {context}, sum(c)::DOUBLE AS total, sum({discount}) / total AS weight
            FROM {successors} GROUP BY {context}""",
        )
        wanted = f"SEMI JOIN wanted_{order} USING ({ids})" if self.only_wanted else ""
        self._create(
            f"probabilities_{order}",
            f"""SELECT {ids}, (c - {discount}) / total + weight * lower_p AS p
            FROM {successors} {wanted}
            JOIN weights_{order} USING ({context})
            JOIN {_shorter(order)} USING ({id_columns(order, 2)})""",
        )

    def _katz(self, order: int) -> None:
        """p(w | h) = d(c) · c / Σc, and α(h) = (1 − Σp(w | h)) / (1 − Σp(w | h′)) over listed w.

        As in SRILM, where discounting frees nothing, Σc is raised by 1. What the unigrams leave
        goes in equal parts to the words that have no probability, among them `<unk>`.
        """
        rows = self._rows(order, "n")
        lowest = max(1, self.smoothing.min_counts[order - 1])
        highest = self.smoothing.max_counts[order - 1]
        ratios = good_turing_ratios(self._counts_of_counts(rows, highest + 1), highest)
        self.discounts[order] = ratios
        if highest > 1 and min(ratios, default=1) == 1:
            warn(
                f"{self.source.source} has too little text for Good-Turing discounts of order "
                f"{order}, so each context's total is raised by 1 instead, as in SRILM."
            )
        cases = "".join(
            f"WHEN c = {c} THEN {c * d:.17e} " for c, d in enumerate(ratios, 1) if d < 1
        )
        whole = 1 - self.smoothing.reserve * (order > 1)
        kept = f"CASE WHEN c < {lowest} THEN 0 {cases}ELSE c * {whole:.17e} END"
        total = f"(sum(c) + (sum(kept) > (1 - {EPSILON}) * sum(c))::INTEGER)::DOUBLE"
        if order == 1:
            self._katz_unigrams(f"(SELECT *, {kept} AS kept FROM ({rows}))", total)
            return

        ids, context = id_columns(order), id_columns(order - 1)
        discounted = f"(SELECT *, {kept} AS kept FROM {self._successors(order, rows)})"
        # A context that has been followed by every word has none to back off to.
        everything = "(SELECT count(*) FROM probabilities_1)"
        total = (
            f"CASE count(*) FILTER (kept > 0) WHEN {everything} THEN fsum(kept) ELSE {total} END"
        )
        self._create(
            "totals", f"SELECT {context}, {total} AS total FROM {discounted} GROUP BY {context}"
        )
        self._create(
            f"probabilities_{order}",
            f"""SELECT {ids}, kept / total AS p
            FROM {discounted} JOIN totals USING ({context}) WHERE kept > 0""",
        )
        self._create(
            f"weights_{order}",
            f"""SELECT {context}, (1 - fsum(p)) / (1 - fsum(lower_p)) AS weight
            FROM probabilities_{order} JOIN {_shorter(order)} USING ({id_columns(order, 2)})
            GROUP BY {context} HAVING count(*) < {everything}""",
        )

    def _katz_unigrams(self, discounted: str, total: str) -> None:
        shares = f"(kept = 0 OR w1 = {UNKNOWN_ID})::INTEGER"
        self._create(
            "probabilities_1",
            f"""SELECT w1, (kept + {shares} * (total - all_kept) / sharers) / total AS p
            FROM {discounted}, (
                SELECT {total} AS total, fsum(kept) AS all_kept, sum({shares}) AS sharers
                FROM {discounted}
            )""",
        )


def _shorter(order: int) -> str:
    """The probabilities of the next lower order, with columns named as the end of this one."""
    columns = ", ".join(f"w{k} AS w{k + 1}" for k in range(1, order))
    return f"(SELECT {columns}, p AS lower_p FROM probabilities_{order - 1})"
