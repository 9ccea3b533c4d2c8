"""The text of a formula as a tree, with R's precedence, and a tree back as R would print it."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

from featurestore import limits
from featurestore.errors import FeaturestoreError

NESTING = 50

_NAME = r"(?:[^\W\d]|\.(?!\d))[\w.]*"
_TOKEN = re.compile(
    rf"""(?P<number>(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)
       | (?P<name>{_NAME}) | `(?P<quoted>[^`]+)`
       | (?P<text>"[^"]*"|'[^']*')
       | (?P<symbol>%in%|\|\||\*\*|[<>=!]=|[-~+*/:^|&!<>=(),])""",
    re.VERBOSE,
)
_PRECEDENCE = {"~": 1, "|": 2, "||": 2, "&": 3, "+": 6, "-": 6, "*": 7, "/": 7, "%in%": 8}
_PRECEDENCE |= {":": 9, "^": 11} | dict.fromkeys(("<", ">", "<=", ">=", "==", "!="), 5)
_PREFIX = {"!": 4, "-": 10, "+": 10}
_UNSPACED = ("^", ":", "/")


@dataclass(frozen=True)
class Name:
    name: str

    def __str__(self) -> str:
        return self.name if re.fullmatch(_NAME, self.name) else f"`{self.name}`"


@dataclass(frozen=True)
class Constant:
    value: float | str | bool

    def __str__(self) -> str:
        if isinstance(self.value, bool):
            return str(self.value).upper()
        if isinstance(self.value, str):
            return f"'{self.value}'" if '"' in self.value else f'"{self.value}"'
        # R takes the shorter of the two: 10000, but 1e+05.
        return min(f"{self.value:.15g}", re.sub(r"\.?0*e", "e", f"{self.value:.14e}"), key=len)


@dataclass(frozen=True)
class Call:
    """A function, a prefix operator, or brackets (the function "(")."""

    function: str
    arguments: tuple["Node", ...]
    keywords: tuple[tuple[str, "Node"], ...] = ()

    def __str__(self) -> str:
        listed = [*map(str, self.arguments), *(f"{key} = {node}" for key, node in self.keywords)]
        if self.function in _PREFIX:
            return self.function + listed[0]
        return f"{self.function.rstrip('(')}({', '.join(listed)})"


@dataclass(frozen=True)
class Chain:
    """Operators of one precedence, applied from the left. Flat, so a long sum is no deep tree."""

    first: "Node"
    rest: tuple[tuple[str, "Node"], ...]

    @property
    def operator(self) -> str:
        return self.rest[0][0]

    def __str__(self) -> str:
        parts = (f"{op}{node}" if op in _UNSPACED else f" {op} {node}" for op, node in self.rest)
        return str(self.first) + "".join(parts)


Node = Name | Constant | Call | Chain


def children(node: Node) -> list[Node]:
    if isinstance(node, Call):
        return [*node.arguments, *(value for _, value in node.keywords)]
    if isinstance(node, Chain):
        return [node.first, *(value for _, value in node.rest)]
    return []


class _Parser:
    def __init__(self, text: str) -> None:
        self._text = text
        self._tokens: list[tuple[str, str, int]] = []
        self._next = position = 0
        while position < len(text):
            if text[position].isspace():
                position += 1
                continue
            match = _TOKEN.match(text, position)
            if match is None or match.lastgroup is None:
                self._fail(
                    f'"{text[position]}" has no meaning here. Put an unusual name in `backticks`',
                    position,
                )
            value = match[match.lastgroup]
            self._tokens.append((match.lastgroup, "^" if value == "**" else value, position))
            position = match.end()
        self._tokens.append(("end", "", len(text)))

    def _fail(self, cause: str, position: int | None = None) -> NoReturn:
        position = self._tokens[self._next][2] if position is None else position
        shown = self._text[max(0, position - 60) : position + 30]
        raise FeaturestoreError(f'In the formula "{shown}", character {position + 1}: {cause}.')

    def _symbol(self, ahead: int = 0) -> str:
        kind, value, _ = self._tokens[min(self._next + ahead, len(self._tokens) - 1)]
        return value if kind == "symbol" else ""

    def _accept(self, symbol: str) -> bool:
        found = self._symbol() == symbol
        self._next += found
        return found

    def _close(self) -> None:
        if not self._accept(")"):
            self._fail('a ")" or an operator is missing')

    def whole(self) -> Node:
        node = self._expression(0, 0)
        kind, value, _ = self._tokens[self._next]
        if kind != "end":
            self._fail(f'"{value}" is not expected. Join terms with +, and match each bracket')
        return node

    def _expression(self, above: int, depth: int) -> Node:
        if depth > NESTING:
            self._fail(f"it is nested more than {NESTING} deep")
        node = self._operand(depth)
        while (level := _PRECEDENCE.get(self._symbol(), 0)) > above:
            rest = []
            while _PRECEDENCE.get(operator := self._symbol()) == level:
                self._next += 1
                # Only the power groups from the right.
                rest.append((operator, self._expression(level - (operator == "^"), depth + 1)))
            node = Chain(node, tuple(rest))
        return node

    def _operand(self, depth: int) -> Node:
        kind, value, _ = self._tokens[self._next]
        if kind == "end" or (kind == "symbol" and value != "(" and value not in _PREFIX):
            self._fail("a term is missing")
        self._next += 1
        if kind == "number":
            return Constant(float(value))
        if kind == "text":
            return Constant(value[1:-1])
        if kind == "symbol":
            inner = self._expression(_PREFIX.get(value, 0), depth + 1)
            if value == "(":
                self._close()
            return Call(value, (inner,))
        if kind == "name" and value in ("TRUE", "FALSE"):
            return Constant(value == "TRUE")
        if kind == "name" and self._accept("("):
            return self._call(value, depth + 1)
        return Name(value)

    def _call(self, function: str, depth: int) -> Call:
        arguments, keywords = [], []
        while True:
            kind, keyword, _ = self._tokens[self._next]
            if kind == "name" and self._symbol(1) == "=":
                self._next += 2
                keywords.append((keyword, self._expression(0, depth)))
            else:
                arguments.append(self._expression(0, depth))
            if not self._accept(","):
                self._close()
                return Call(function, tuple(arguments), tuple(keywords))


def parse(text: str) -> Node:
    """The tree of a formula, or of a part of one."""
    if len(text) > limits.FORMULA_CHARACTERS:
        raise FeaturestoreError(
            f"The formula has {len(text):,} characters, and the limit is "
            f"{limits.FORMULA_CHARACTERS:,}. Use fewer terms or shorter names."
        )
    return _Parser(text).whole()


def entries(listed: str | Sequence[str]) -> list[str]:
    """The columns or expressions of an option that takes several. A comma in brackets stays."""
    found: list[str] = []
    for text in [listed] if isinstance(listed, str) else listed:
        depth = 0
        for part in text.split(","):
            found += [f"{found.pop()},{part}" if depth else part]
            depth += part.count("(") - part.count(")")
    return list(dict.fromkeys(entry.strip() for entry in found if entry.strip()))
