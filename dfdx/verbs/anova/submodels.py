"""Models made of some of a fitted formula's terms, on the same patterns and with the same knots.

Each is coded afresh, so that it spans what its terms mean, whatever the whole formula dropped.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from dfdx.core.assessment import Assessment
from dfdx.core.cohorts import cohorts_of
from dfdx.core.streamed import StreamedFitted, end_to_end
from dfdx.counts.lots import Lot
from dfdx.formula.code import Expression
from dfdx.formula.columns import build_design
from dfdx.formula.evaluate import Subjects
from dfdx.formula.factors import Factor, evaluate_factor, on_rows
from dfdx.formula.parse import Term
from dfdx.formula.streamed import FormulaCoder
from dfdx.glm.design import Design
from dfdx.glm.fit import Fit
from dfdx.glm.fits import Fits, fit_groups
from dfdx.glm.streamed import stream_of
from dfdx.kernels.arrays import Array
from dfdx.kernels.groups import Groups
from dfdx.kernels.memo import memo

Terms = tuple[Term, ...]


class _Part(NamedTuple):
    """The groups of a cohort that have a fit."""

    numbers: Array
    groups: Groups
    rows: Array | slice  # among the patterns of all such groups
    factors: Mapping[str, Factor]
    sparse: bool


@dataclass(frozen=True)
class Submodels:
    assessment: Assessment
    lines: Sequence[Expression]  # more factors that their terms may have

    @memo
    def parts(self) -> list[_Part]:
        fits, formula, found = self.assessment.fits, self.assessment.formula, []
        assert formula is not None
        for cohort, every, numbers in cohorts_of(self.assessment):
            if not len(kept := np.flatnonzero(numbers >= 0)):
                continue
            (groups, within), rows = every.only(kept), fits.groups.only(numbers[kept])[1]
            factors = {name: on_rows(factor, within) for name, factor in cohort.factors.items()}
            for line in self.lines:
                columns = self.assessment.grouped.columns(list(line.columns.values()))
                columns = {name: column[rows] for name, column in columns.items()}
                subjects = Subjects(fits.counts.n[rows], groups.bounds)
                factors[line.text] = evaluate_factor(line, columns, formula.context, {}, subjects)
            found.append(_Part(numbers[kept], groups, rows, factors, cohort.spec(0).sparse))
        return found

    @memo
    def _known(self) -> dict[Terms, list[Design]]:
        return {}

    def _designs(self, terms: Terms) -> list[Design]:
        if terms not in self._known:
            used = [name for term in terms for name in term.factors]
            self._known[terms] = [
                build_design(
                    terms, {n: part.factors[n] for n in used}, part.groups.height, part.sparse
                )
                for part in self.parts
            ]
        return self._known[terms]

    @memo
    def _places(self) -> dict[int, tuple[int, slice]]:
        return {
            number: (which, part.groups.items(place))
            for which, part in enumerate(self.parts)
            for place, number in enumerate(part.numbers.tolist())
        }

    @property
    def factors(self) -> Mapping[str, Factor]:
        return max(self.parts, key=lambda part: part.groups.height).factors

    def design(self, terms: Terms, group: int, like: Fit) -> Design:
        """On the patterns of the fit `like`."""
        which, rows = self._places[group]
        design = self._designs(terms)[which]
        is_whole = rows.stop - rows.start == design.height
        return design if is_whole else design.take(np.arange(rows.start, rows.stop))

    def fits(self, terms: Terms, wanted: Array | None = None) -> Fits:
        """Of every group, or of those `wanted`."""
        whole, method, placed = self.assessment.fits, self.assessment.counted.request.method, []
        for part, design in zip(self.parts, self._designs(terms), strict=True):
            own = None if wanted is None else wanted[part.numbers]
            fits, failures = fit_groups(design, whole.counts[part.rows], part.groups, method, own)
            for error in failures.values():
                raise error
            placed += [each.moved(part.numbers, part.groups, whole.groups) for each in fits.placed]
        return Fits(whole.groups, whole.counts, placed)


class StreamedSubmodels(Submodels):
    """Each fit has a sample of the patterns that is its own."""

    @property
    def factors(self) -> Mapping[str, Factor]:
        return max(self.assessment.fitted.cohorts, key=lambda c: c.design.height).factors

    def _coder(self, terms: Terms, group: int) -> FormulaCoder:
        fitted = self.assessment.fitted
        assert isinstance(fitted, StreamedFitted)
        whole, core = fitted.coder(group), Lot.of(stream_of(fitted.fits.alone(group)).core)
        formula, lines = whole.formula, {line.text: line for line in self.lines}
        used = [*(name for term in terms for name in term.factors), *formula.offsets]
        states = dict(whole.spec.states)
        for name in lines.keys() & used:
            found = fitted.learners[group].states(lines[name], core, formula.context)
            states[name] = {code: state for code, (state,) in found.items()}
        expressions = {name: lines.get(name) or formula.expressions[name] for name in used}
        formula = replace(formula, terms=terms, expressions=expressions)
        return replace(whole, formula=formula, spec=replace(whole.spec, states=states))

    def design(self, terms: Terms, group: int, like: Fit) -> Design:
        return self._coder(terms, group)(Lot.of(stream_of(like).core))[0]

    def fits(self, terms: Terms, wanted: Array | None = None) -> Fits:
        whole, method = self.assessment.fits, self.assessment.counted.request.method

        def fit(group: int) -> Fit:
            own = whole.alone(group)
            if wanted is not None and not wanted[group]:
                return own  # which is not read
            return stream_of(own).fit_other(self._coder(terms, group), method)

        return end_to_end(self.assessment.each(fit, range(len(whole.groups))))
