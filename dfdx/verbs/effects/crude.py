"""What the data say of one covariate with no others: its counts, and its crude odds ratios."""

from collections.abc import Mapping
from contextlib import suppress

import numpy as np

from dfdx.errors import DfdxError
from dfdx.formula.parse import Term
from dfdx.frames.source import Table
from dfdx.glm.quick import fit_predictor
from dfdx.glm.uncertainty import log_odds_ratios
from dfdx.kernels.arrays import Array
from dfdx.kernels.logit import logit
from dfdx.verbs.effects.group import Group, as_matrix
from dfdx.verbs.effects.settings import Settings, reads


def crude(group: Group, settings: Settings, sums: Mapping[str, Array]) -> Table:
    """Among the subjects who have the levels that `when` names. A number there narrows nothing."""
    levels = [choices.of_pattern for choices in settings.others.values()]
    strata = [
        tuple((place, at) for place, at in enumerate(combination) if levels[place] is not None)
        for combination in settings.combinations
    ]
    found = {}
    for stratum in dict.fromkeys(strata):
        flags = [levels[place] == at for place, at in stratum]
        rows = np.flatnonzero(np.logical_and.reduce(flags)) if flags else slice(None)
        is_number = settings.own.of_pattern is None
        found[stratum] = (_of_number if is_number else _of_levels)(group, settings, sums, rows)
    return {
        name: np.concatenate([found[each][name] for each in strata]) for name in found[strata[0]]
    }


def _of_levels(
    group: Group, settings: Settings, sums: Mapping[str, Array], rows: Array | slice
) -> Table:
    own = settings.own
    assert own.of_pattern is not None
    level = own.of_pattern[rows].astype(np.intp) + 1
    table: Table = {n: np.bincount(level, v[rows], len(own) + 1)[1:] for n, v in sums.items()}
    log_odds = logit(table["observed"] / table["n"])
    ratio = np.exp(log_odds - log_odds[own.reference])
    ratio[own.reference] = 1 if table["n"][own.reference] else np.nan
    return table | {"crude_odds_ratio": ratio}


def _of_number(
    group: Group, settings: Settings, sums: Mapping[str, Array], rows: Array | slice
) -> Table:
    """From the fit of its own terms alone, by maximum likelihood and with no offset."""
    name, own, formula = settings.name, settings.own, group.formula
    table: Table = {each: np.full(len(own), np.nan) for each in [*sums, "crude_odds_ratio"]}
    used = [Term((factor,)) for term in formula.terms for factor in term.factors]
    terms = [
        t for t in dict.fromkeys([*used, *formula.terms]) if reads(formula, t.factors) == {name}
    ]
    n, events = group.fit.counts.n[rows], group.fit.counts.events[rows]
    if not terms or not len(n):
        return table
    alone = formula.with_terms([Term(()), *terms])
    design = group.spec.design(alone, {name: group.columns[name][rows]}, len(n))[0]
    with suppress(DfdxError):
        matrix = as_matrix(group.spec.design(alone, {name: own.column}, len(own))[0])
        predictor = fit_predictor(design, n, events)
        table["crude_odds_ratio"] = np.exp(
            log_odds_ratios(predictor, matrix - matrix[own.reference])
        )
    return table
