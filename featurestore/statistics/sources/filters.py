"""`--where`: a condition in SQL, which may also quote a name in R's backticks."""

import re
from collections.abc import Iterable, Mapping
from typing import Any

from featurestore.errors import FeaturestoreError
from featurestore.presentation.wording import left_out
from featurestore.store.base.quoting import identifier

REASON = "left out by --where"
_PARTS = re.compile(r"""'(?:[^']|'')*'|"((?:[^"]|"")+)"|`([^`]+)`|((?:[^\W\d]|\.(?!\d))[\w.]*)""")


def _name(match: re.Match[str]) -> str | None:
    return match[1].replace('""', '"') if match[1] else match[2] or match[3]


def names_in(where: str) -> list[str]:
    """Everything in the condition that could be a column."""
    return list(dict.fromkeys(filter(None, map(_name, _PARTS.finditer(where)))))


def condition(where: str, columns: Iterable[str]) -> str:
    """The condition as one SQL expression. A column with dots in its name needs no quotes."""
    import duckdb

    known = set(columns)

    def quoted(match: re.Match[str]) -> str:
        name = _name(match)
        return (
            identifier(name) if name and (match[2] or ("." in name and name in known)) else match[0]
        )

    try:
        return str(duckdb.SQLExpression(_PARTS.sub(quoted, where)))
    except duckdb.Error as error:
        raise faulty(where, error) from None


def faulty(where: str, error: Exception) -> FeaturestoreError:
    cause = str(error).partition("\n")[0].partition("Error: ")[2].rstrip(".!")
    return FeaturestoreError(
        f'--where "{where}" failed: {cause}. Write a condition in SQL, such as "length > 2 AND '
        "reader <> 'p01'\"."
    )


def rows_left_out(results: Mapping[str, Any], settings: Mapping[str, Any]) -> list[str]:
    """The methods' sentences on the rows of a run."""
    across = "Previous and next words were taken across the ends of sentences."
    counts = {
        k.replace(REASON, "not passing the filter"): n for k, n in results["left_out"].items()
    }
    return left_out(counts) + [across] * settings.get("across_sentences", False)
