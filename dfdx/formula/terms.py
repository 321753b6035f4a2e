"""The right of a formula becomes its terms, by the algebra of Wilkinson and Rogers.

R and patsy read `age^2` as `age`, and pass over `- Duration` where the column is `duration`.
Here arithmetic on one column is computed, and whatever would be lost in silence is refused.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Any

from dfdx import limits
from dfdx.errors import DfdxError
from dfdx.formula.code import QUOTED, Expression, Scope
from dfdx.kernels.column import Label

# Each term's factors in the order written, by their set. The intercept has none.
Terms = dict[frozenset[str], tuple[str, ...]]
_INTERCEPT: Terms = {frozenset(): ()}
_NUMBER = re.compile(r"[-+]?\s*(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?")
_SIGNS = r"(?<!\b\d[eE])(?<!\.\d[eE])[-+][-+\s]*"
_CONDITION = re.compile(r"[<>&]|[=!]=|^\s*!|%in%\s*c\(|\bin\s*\[")
_CODE = re.compile(r"[\w.]+\s*[(\[].*|(`_*`|\(_*\))[.\[].*", re.DOTALL)
_R_PACKAGE = re.compile(rf"{QUOTED}|\b(?:base|rms|splines|stats)::")
_MOST_PRODUCTS = 500_000


class _ArithmeticError(DfdxError):
    """The operators are not those of a formula."""


def outline(text: str) -> str:
    """The text with whatever is in quotes or brackets blanked out, so that it can be split."""
    text = re.sub(QUOTED, lambda m: m[0][0] + "_" * (len(m[0]) - 2) + m[0][-1], text)
    pieces, depth = [], 0
    for piece in re.split(r"([][(){}])", text):
        depth -= piece in (")", "]", "}")
        pieces.append("_" * len(piece) if depth else piece)
        depth += piece in ("(", "[", "{")
    if depth:
        raise DfdxError("The formula cannot be read: its brackets or quotes are not in pairs.")
    return "".join(pieces)


def split(text: str, operators: str) -> list[str]:
    """Operands with the operators between them."""
    edges = [0, *(at for m in re.finditer(operators, outline(text)) for at in m.span()), len(text)]
    return [text[edges[i] : edges[i + 1]].strip() for i in range(len(edges) - 1)]


class TermReader:
    """`spare` are the columns that have no other role, which `.` stands for."""

    def __init__(self, scope: Scope, spare: Sequence[Label]) -> None:
        self.scope, self.spare = scope, list(spare)
        self.expressions: dict[str, Expression] = {}
        self.offsets: dict[str, Expression] = {}
        self.seen: set[frozenset[str]] = set()
        self._names: dict[Any, str] = {}

    def read(self, text: str) -> list[tuple[str, ...]]:
        summands = [("+", "1")]
        text = _R_PACKAGE.sub(lambda found: "" if found[0].endswith("::") else found[0], text)
        for sign, summand in _summands(text):
            if sign == "+" and re.fullmatch(r"offset\s*\(_*\)", outline(summand)):
                found = self.scope.expression("as_numeric" + summand.removeprefix("offset"))
                name = "offset" + found.text.removeprefix("as_numeric")
                self.offsets[name] = replace(found, text=name)
                self.spare = [label for label in self.spare if label not in found.columns.values()]
            else:
                summands.append((sign, summand))
        return sorted(self._sum(summands).values(), key=len)

    def _sum(self, summands: Iterable[tuple[str, str]]) -> Terms:
        terms: Terms = {}
        for sign, text in summands:
            if text == "0":
                sign, text = "+" if sign == "-" else "-", "1"
            found = _INTERCEPT if text == "1" else self._summand(text)
            if sign == "+":
                terms |= {key: term for key, term in found.items() if key not in terms}
                self.seen |= found.keys()
                continue
            if found and not any(map(self._can_remove, found)):
                raise DfdxError(
                    f"In the formula, '- {text}' removes nothing. For a difference, write "
                    "I(a - b). Put a column name with a hyphen in `backticks`."
                )
            terms = {key: term for key, term in terms.items() if key not in found}
        return terms

    def _can_remove(self, term: frozenset[str]) -> bool:
        """Columns with another role may be removed. Absent ones get a better message later."""
        labels = [label for name in term for label in self.expressions[name].columns.values()]
        return not term or term in self.seen or any(label not in self.spare for label in labels)

    def _summand(self, text: str) -> Terms:
        text = _from_stata(text) if "#" in outline(text) else text
        try:
            if _CONDITION.search(outline(text)):
                raise _ArithmeticError(f"Write the condition as I({text}).")
            return self._product(text)
        except _ArithmeticError:
            pass
        found = self.scope.expression(f"I({' * '.join(split(text, ':')[::2])})")
        if len(found.columns) == 1 and not re.fullmatch(r"\([\w.]+\)[*^\s\d]+", text):
            return self._term(found)
        raise _ArithmeticError(
            f"In the formula, {text} mixes arithmetic with terms. To compute one column from it "
            f"all, write I({text}); or put I(...) around just the arithmetic. A column whose name "
            "is a number needs `backticks`."
        )

    def _product(self, text: str) -> Terms:
        first, *rest = pieces = split(text, r"(?<!\*)\*(?!\*)|/|%in%|\sin\s")
        operands = [operand for piece in pieces[::2] for operand in split(piece, ":")[::2]]
        repeated = [name for name in operands if operands.count(name) > 1 and name != "."]
        if repeated and "/" not in rest and ("*" not in rest or repeated[0] in pieces):
            name = repeated[0]
            raise DfdxError(f"In the formula, {text} repeats {name}. Its square is I({name} ** 2).")
        terms = self._interaction(first)
        for operator, operand in zip(rest[::2], rest[1::2], strict=True):
            other = self._interaction(operand)
            if operator == "*":
                terms = _distinct(
                    [*terms.values(), *other.values(), *_cross(terms, other).values()]
                )
            else:
                outer, inner = (terms, other) if operator == "/" else (other, terms)
                whole = _distinct([sum(outer.values(), ())])
                terms = _distinct([*outer.values(), *_cross(whole, inner).values()])
        return terms

    def _interaction(self, text: str) -> Terms:
        terms = _INTERCEPT
        for operand in split(text, ":")[::2]:
            terms = _cross(terms, self._power(operand))
        return terms

    def _power(self, text: str) -> Terms:
        base, *rest = split(text, r"\*\*|\^")
        terms = single = self._atom(base)
        if not rest:
            return terms
        is_list = sum(map(bool, single)) > 1 or base.strip("( )") == "."
        if not is_list or len(rest) > 2 or not re.fullmatch(r"[1-9]\d{0,8}", rest[1]):
            raise _ArithmeticError(text)
        for _ in range(min(int(rest[1]), len(single)) - 1):
            terms = _cross(terms, single)
        return terms

    def _atom(self, text: str) -> Terms:
        shape, scope = outline(text), self.scope
        if _NUMBER.fullmatch(text) or "%" in shape:
            raise _ArithmeticError(text)
        if text == ".":
            return _distinct((self._name(scope.column(str(label))),) for label in self.spare)
        if re.fullmatch(r"\(_*\)", shape):
            return self._bracket(text)
        return self._term(self._factor(text))

    def _bracket(self, text: str) -> Terms:
        if _CONDITION.search(outline(text[1:-1])):
            return self._term(self.scope.expression(f"I{text}"))
        summands = _summands(text[1:-1])
        if ("-", "1") in summands or ("+", "0") in summands:  # here it would change nothing
            raise _ArithmeticError(text)
        try:
            return self._sum(summands)
        except _ArithmeticError:
            if not any(_NUMBER.fullmatch(summand) for _, summand in summands):
                raise
        if len((found := self.scope.expression(f"I{text}")).columns) != 1:
            raise _ArithmeticError(text)
        return self._term(found)

    def _factor(self, text: str) -> Expression:
        shape, scope = outline(text), self.scope
        if re.fullmatch("`_*`", shape):
            return scope.column(text[1:-1])
        if re.fullmatch(r"\{_*\}", shape):
            return scope.expression(text[1:-1])
        if _CODE.fullmatch(shape) and not (" " in shape and text in scope.labels):
            return scope.expression(text)
        stata = re.fullmatch(r"(c|i|ib(\d+))\.(.+)", text)
        if stata and text not in scope.labels and stata[3] in scope.labels:
            baseline = f", ref={stata[2]}" if stata[2] else ""
            return self._factor(stata[3] if stata[1] == "c" else f"C({stata[3]}{baseline})")
        if text in scope.labels or re.fullmatch(r"[\w.]+", text):
            return scope.column(text)
        cause = f"{text} is not a term" if text else "an operator lacks a term"
        raise DfdxError(
            f"The formula cannot be read: {cause}. Join terms with +, and put a column name with "
            "spaces or signs in `backticks`."
        )

    def _term(self, expression: Expression) -> Terms:
        return _distinct([(self._name(expression),)])

    def _name(self, expression: Expression) -> str:
        """One name for each factor, however often and in whatever way it is spelt."""
        key = (expression.code, *expression.columns.values())
        if key not in self._names:
            name = expression.text
            is_taken = name in self.expressions or name == "Intercept"
            self._names[key] = name = f"({name})" if is_taken else name
            self.expressions[name] = replace(expression, text=name)
        return self._names[key]


def _summands(text: str) -> list[tuple[str, str]]:
    if len(sides := split(text, r"\|+")) > 1:
        raise DfdxError(
            "A formula has the form 'outcome ~ terms', with no random effects. For rows that are "
            f"dependent within {sides[-1]}, pass cluster={sides[-1]!r}. For 'or', write I(a | b)."
        )
    found: list[tuple[str, str]] = []
    pieces = ["+", *split(text, _SIGNS)]
    for signs, operand in zip(pieces[::2], pieces[1::2], strict=True):
        if found and found[-1][1].endswith(tuple("*^/<>=")):  # the sign of a number
            found[-1] = (found[-1][0], found[-1][1] + signs + operand)
        else:
            found.append(("-" if signs.count("-") % 2 else "+", operand))
    return found[1:] if len(found) > 1 and not found[0][1] else found


def _from_stata(text: str) -> str:
    """Beside `#` a name is a factor unless marked `c.`, and `c.age#c.age` is a square."""

    def powers(found: re.Match[str]) -> str:
        name, degree = found[1], found[0].count("#c.") + 1
        terms = [name, *(f"I({name} ** {power})" for power in range(2, degree + 1))]
        return f"({' + '.join(terms)})" if "##" in found[0] else terms[-1]

    text = re.sub(r"\s*(#+)\s*", r"\1", text)
    text = re.sub(r"(?<![^#])(\w+)(?![^#])", r"i.\1", text)
    text = re.sub(r"\bc\.(\w+)(?:##?c\.\1\b)+", powers, text)
    return text.replace("##", "*").replace("#", ":")


def _distinct(terms: Iterable[tuple[str, ...]]) -> Terms:
    found: Terms = {}
    for term in terms:
        found.setdefault(frozenset(term), tuple(dict.fromkeys(term)))
    return found


def _cross(left: Terms, right: Terms) -> Terms:
    count = f"more than {limits.DESIGN_COLUMNS:,}"
    if len(left) * len(right) <= _MOST_PRODUCTS:
        terms = _distinct(a + b for a in left.values() for b in right.values())
        if len(terms) <= limits.DESIGN_COLUMNS or len(left) == 1:
            return terms
        count = f"{len(terms):,}"
    raise DfdxError(
        f"The formula's interactions make {count} terms, and the limit is "
        f"{limits.DESIGN_COLUMNS:,} design columns. Cross fewer columns."
    )
