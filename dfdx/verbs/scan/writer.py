"""The terms that a column could enter a formula as, each as text to paste."""

import keyword
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from dfdx.kernels.arrays import Array
from dfdx.kernels.memo import memo
from dfdx.kernels.sums import sum_by
from dfdx.reading.values import parse_number
from dfdx.verbs.scan.trials import FEW_LEVELS, Trial, spline

_FEWEST_SUBJECTS = 10  # of a level with its own coefficient; a rarer one may be new in other rows
_MOST_LEVELS = 24  # that each get a coefficient, or that one indicator lists
_MOST_STEPS = 4
_SPIKE = 0.05  # the least share of the subjects at one value, among many values
_CLEAR_DEPARTURE = 9.0  # a squared z
_KNOTS = 4, 5, 7, 12


class Term(NamedTuple):
    text: str
    contrasts: Array  # a row for each cell


def quoted(name: object) -> str:
    text = str(name)
    if text.isidentifier() and text.isascii() and not keyword.iskeyword(text):
        return text
    return f"Q({text!r})" if "`" in text or text == "." else f"`{text}`"


class Writer:
    """Spells the terms of one column. Those that go together are joined by line breaks."""

    def __init__(self, trial: Trial) -> None:
        self.trial, self.segments = trial, trial.segments
        self.name, self.present = quoted(trial.name), len(trial.segments.first)

    @memo
    def is_safe(self) -> Array:
        """Whether each cell has both outcomes, and subjects enough for a coefficient."""
        sample, n = self.trial.sample, self.segments.n
        terms = [sample.events, sample.n - sample.events]
        ones, zeros = sum_by(self.segments.codes, len(n), terms)
        return (ones > 0) & (zeros > 0) & (n >= min(_FEWEST_SUBJECTS, n.sum() / 10))

    @memo
    def commonest(self) -> int:
        return int(np.argmax((self.segments.n * (self.is_safe + 1e-9))[: self.present]))

    def literal(self, value: Any) -> str:
        if isinstance(value, bool) and self.segments.has_missing:
            return repr(int(value))
        return repr(value if isinstance(value, int | float) else str(value))

    @memo
    def value(self) -> str:
        """The column, with a usual value in place of a missing one."""
        segments, text = self.segments, self.name
        if segments.has_missing:
            middle = np.searchsorted(np.cumsum(segments.n), segments.n[: self.present].sum() / 2)
            usual = self.commonest if segments.centres is None else middle
            filler = segments.first[usual]
            if isinstance(filler, float) and segments.distinct > self.present:
                filler = float(f"{filler:.4g}")
            text += f".fillna({self.literal(filler)})"
        return f"{text}.astype(float)" if segments.from_text else text

    @property
    def plain(self) -> str:
        return self.value if self.value == self.name else f"I({self.value})"

    @memo
    def missing(self) -> str:
        return f"I({self.name}.isna())"

    @memo
    def _gaps_depart(self) -> bool:
        strength = self.trial.cells.departures(np.eye(len(self.segments.n))[-1:])[1]
        return bool(self.trial.worst[-1] or strength[0] > _CLEAR_DEPARTURE)

    def _term(self, text: str, values: Array) -> Term:
        """With an indicator of missing values, unless they neither can have nor need their own."""
        contrasts = self.trial.beside_missing(values)
        if self.segments.has_missing and (self.is_safe[-1] or self._gaps_depart):
            text = f"{self.missing}\n{text}"
        return Term(text, contrasts)

    @property
    def line(self) -> Term:
        return self._term(self.plain, spline(self.segments, 2))

    def terms(self) -> Iterator[Term]:
        segments = self.segments
        if segments.has_missing:
            yield Term(self.missing, self.trial.shapes["missing"])
        if self.present < 2:
            return
        if segments.centres is not None:
            yield from self._curves()
        is_few = self.present <= (_MOST_LEVELS if segments.centres is None else FEW_LEVELS)
        if is_few and self.present == segments.distinct and self.is_safe[: self.present].all():
            yield self._term(self._steps() or self.factor, np.eye(self.present))
        elif segments.centres is None or self._may_be_codes:
            yield from self._departing()

    @property
    def _may_be_codes(self) -> bool:
        """Too many for a factor, and numbered from 0 or 1, as sites are."""
        values = list(self.segments.first)
        is_run = any(values == list(range(start, start + self.present)) for start in (0, 1))
        return is_run and self.present == self.segments.distinct > FEW_LEVELS and not self._held()

    @property
    def factor(self) -> str:
        segments = self.segments
        if segments.column.kind == "boolean" or (
            segments.centres is not None and self.present == 2
        ):
            return self.plain
        # Every coefficient is a contrast with the baseline, so a small one would blur them all.
        if segments.n[0] < segments.n[self.commonest] / 10:
            return f"C({self.value}, ref={self.literal(segments.first[self.commonest])})"
        is_bare = self.value == self.name and parse_number(segments.first[0]) is None
        return self.name if is_bare and segments.column.coded else f"C({self.value})"

    def _steps(self) -> str | None:
        """For a number with a few values. Unlike a factor, steps can predict at a new one."""
        if self.segments.centres is None or not 2 < self.present <= _MOST_STEPS:
            return None
        return "\n".join(f"I({self.value} >= {self.literal(v)})" for v in self.segments.first[1:])

    def _curves(self) -> Iterator[Term]:
        """A line and natural splines, each alone and with an indicator of a spike."""
        segments, trial, held = self.segments, self.trial, self._held()
        most = max(_KNOTS[0], segments.distinct / 2)  # more would be a factor in disguise
        shapes = [] if held else [(self.plain, spline(segments, 2))]
        shapes += [
            (f"rcs({self.value}, {knots})", trial.curve(knots)[: self.present])
            for knots in _KNOTS
            if held < knots - 1 and knots < self.present and knots <= most
        ]
        yield from (self._term(text, values) for text, values in shapes)
        n = segments.n[: self.present] * np.equal(segments.first, segments.last)
        is_spike = n >= max(_SPIKE * segments.n.sum(), 2 * np.median(n))
        # Inside the range, a common value is mostly rounding, unless it is 0 or fits worst.
        is_worst = trial.worst[: self.present] & (trial.worst.sum() == 1)
        is_spike[1:-1] &= (is_worst | [value == 0 for value in segments.first])[1:-1]
        if self.present > 3 and is_spike.any():
            strength = trial.cells.departures(np.eye(len(segments.n))[: self.present])[1]
            spike = int(np.argmax(np.where(is_spike, strength.round(6), -1)))
            flag = f"I({self.value} == {self.literal(segments.first[spike])})"
            at = np.eye(self.present)[:, [spike]]
            yield self._term(flag, at)
            for text, values in shapes:
                yield self._term(f"{flag}\n{text}", np.column_stack([values, at]))

    def _held(self) -> int:
        """The coefficients of the model's richest term in this column alone."""
        formula, design = self.trial.sample.formula, self.trial.sample.fit.design
        if formula is None:
            return 0
        own = [
            name
            for name, expression in formula.expressions.items()
            if list(expression.columns.values()) == [self.trial.name]
        ]
        widths = [list(design.terms).count(name) for name in own]
        is_line = self.name.strip("`") in own or self.plain in own
        return max(widths, default=0) if is_line or max(widths, default=0) > 1 else 0

    def _departing(self) -> Iterator[Term]:
        """For levels that are many or rare: one indicator of the high ones, and one of the low."""
        z, strength = self.trial.cells.departures(np.eye(len(self.segments.n))[: self.present])
        order = np.argsort(-strength.round(6), kind="stable")
        for bar in (2 * np.log(self.present) + 2, 3.0):
            chosen = order[: max(np.count_nonzero(strength > bar), 1)]
            sides = [np.sort(chosen[sign * z[chosen] > 0][:_MOST_LEVELS]) for sign in (1, -1)]
            sides = [side for side in sides if len(side)]
            if sum(map(len, sides)) == self.present:
                sides = sides[:1]
            if sides:
                values = np.array([np.isin(np.arange(self.present), side) for side in sides], float)
                yield self._term("\n".join(map(self._among, sides)), values.T)

    def _among(self, cells: Array) -> str:
        levels = [self.literal(self.segments.first[cell]) for cell in cells]
        value = self.value
        if not isinstance(self.segments.first[0], str | int | float):
            value += ".astype(str)"
        if len(levels) == 1:
            return f"I({value} == {levels[0]})"
        return f"I({value}.isin([{', '.join(levels)}]))"

    def indicators(self) -> Iterator[str]:
        """Of the worst segment: the last resort."""
        segments, cells = self.segments, np.flatnonzero(self.trial.worst)
        start, end = cells[0], cells[-1]
        if start == self.present or segments.first[0] is None:
            yield self.missing
        elif segments.centres is None or segments.first[start] == segments.last[end]:
            yield self._among(cells)
        else:
            low, high = map(self.literal, segments.bounds(start, end))
            if start == 0:
                yield f"I({self.value} <= {high})"
            elif end == self.present - 1:
                yield f"I({self.value} >= {low})"
            else:
                yield f"I({self.value}.between({low}, {high}))"
