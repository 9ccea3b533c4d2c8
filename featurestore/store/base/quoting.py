"""Users' text as SQL text."""

import re
from collections.abc import Mapping

from featurestore.errors import FeaturestoreError


def identifier(name: str) -> str:
    """A table or column name, whatever it holds."""
    return '"' + name.replace('"', '""') + '"'


def literal(value: object) -> str:
    """A string constant, for statements that take no parameters (views and comments)."""
    return "NULL" if value is None else "'" + str(value).replace("'", "''") + "'"


def no_rows(types: Mapping[str, str]) -> str:
    """A query that has these columns, and is empty."""
    columns = (f"NULL::{sql_type} AS {identifier(name)}" for name, sql_type in types.items())
    return f"SELECT {', '.join(columns)} WHERE false"


def check_name(kind: str, name: str) -> str:
    """Refuse a name that could not stand unquoted in SQL, a formula and a `--features` list."""
    if not re.fullmatch(r"[^\W\d]\w{0,99}", name):
        plain = re.sub(r"\W+", "_", name).strip("_0123456789") or "mine"
        raise FeaturestoreError(
            f'"{name}" can\'t name a {kind}. Use letters, digits and underscores, '
            f'with a letter first, such as "{plain[:40]}".'
        )
    return name
