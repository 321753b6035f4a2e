"""What the names of a model's coefficients say: a saved table holds nothing else about them."""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from dfdx.errors import DfdxError
from dfdx.formula.code import QUOTED
from dfdx.formula.functions import CATEGORIES, KNOWN, SPLINES
from dfdx.formula.terms import outline

_CATEGORY = re.compile(rf"(?:{'|'.join(CATEGORIES)}|as\.\w+)\(\s*([\w.]+|`[^`]*`)\s*[,)]")
_CODE = re.compile(rf"(?:{'|'.join(KNOWN)}|I|Q|(?:\w+|`[^`]*`)(?:\.\w+)+)\(")
_SPLINE = re.compile(rf"\b(?:{'|'.join(SPLINES)})\(")
_NAME = re.compile(r"`([^`]*)`|(?<![\w.])([^\W\d][\w.]*+)(?!\s*(?:\(|=(?!=)))")
_CONTRAST = re.compile(r"[SDH]\..*|\.[LQC]|\^\d+")
_CONDITION = re.compile(r"[<>]|[=!]=|\bis(na|null|nan)\b|\bis\.na\b")
_NOT_COLUMNS = re.compile(r"T|F|TRUE|FALSE|True|False|and|or|not|in|(contr|np|pd)\..*")


class Part(NamedTuple):
    """One factor of a coefficient's name, such as `g[T.b]`."""

    factor: str
    level: str | None

    @property
    def columns(self) -> frozenset[str]:
        if not _CODE.match(self.factor):  # a column's own name may have brackets too
            return frozenset([self.factor])
        if found := _CATEGORY.match(self.factor):
            return frozenset([found[1].strip("`")])
        code = re.sub(QUOTED, lambda m: m[0] if m[0][0] == "`" else "", self.factor)
        names = (quoted or plain for quoted, plain in _NAME.findall(code))
        found_names = frozenset(name for name in names if not _NOT_COLUMNS.fullmatch(name))
        return found_names or frozenset([self.factor])

    @property
    def is_basis(self) -> bool:
        return self.level is not None and bool(_SPLINE.search(self.factor))

    @property
    def is_bare_level(self) -> bool:
        """Whether it is a level that is compared with no other."""
        level = self.level
        return level is not None and not level.startswith("T.") and not _CONTRAST.fullmatch(level)

    @property
    def words(self) -> str:
        found = _CATEGORY.match(self.factor)
        name = found[1].strip("`") if found else re.sub(r"^I\((.*)\)$", r"\1", self.factor)
        if self.level is None:
            return name
        if self.is_basis:
            return f"{name}, column {self.level}"
        if _CONTRAST.fullmatch(self.level):
            return f"{name}, contrast {self.level.lstrip('.')}"
        return f"{name} = {self.level.removeprefix('T.')}"


def parts(term: str) -> list[Part]:
    """A level may hold any signs, so it is taken to end at the next "]:", or with the name."""
    found = []
    while term:
        signs = (sign.start() for sign in re.finditer(r"[:\[]", term))
        end = next((at for at in signs if _is_whole(term[:at])), 0)
        factor, rest = (term[:end], term[end:]) if end else (term, "")
        if level := re.fullmatch(r"\[(.*?)\](?::(.*))?", rest, re.DOTALL):
            found.append(Part(factor, level[1]))
            term = level[2] or ""
        else:
            found.append(Part(factor if rest.startswith(":") else term, None))
            term = rest[1:] if rest.startswith(":") else ""
    return found


def _is_whole(text: str) -> bool:
    """Whether its brackets are in pairs."""
    with suppress(DfdxError):
        return bool(outline(text))
    return False


def readings(terms: Sequence[str]) -> dict[str, tuple[str, str]]:
    """For each of one model's coefficients, its label, and why it cannot be read alone, if so."""
    split = {term: parts(term) for term in terms}
    reads = {term: frozenset().union(*(p.columns for p in own)) for term, own in split.items()}
    crossed = {columns for columns in reads.values() if len(columns) > 1}
    # A number that enters twice, as with its square, cannot move in one term alone.
    numbers = {
        term: reads[term]
        for term, own in split.items()
        if len(own) == 1 and own[0].level is None and not _CONDITION.search(term)
    }
    uses = Counter(numbers.values())
    found = {}
    for term, own in split.items():
        reason = ""
        if any(part.is_basis for part in own) or (term in numbers and uses[reads[term]] > 1):
            reason = "part of a curve"
        elif any(reads[term] < other for other in crossed):
            reason = "part of an interaction"
        elif len(own) == 1 and own[0].is_bare_level and "Intercept" not in split:
            reason = "odds, not a ratio"
        words = [f"({p.words})" if len(own) > 1 and " " in p.words else p.words for p in own]
        found[term] = " × ".join(words), reason
    return found
