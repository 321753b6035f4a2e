"""What the data say of one covariate with no others: its counts, and its crude odds ratios."""

from contextlib import suppress
from functools import partial

import numpy as np

from dfdx.errors import DfdxError
from dfdx.formula.parse import Term
from dfdx.frames.source import Table
from dfdx.glm.uncertainty import log_odds_ratios
from dfdx.kernels.logit import logit
from dfdx.verbs.effects.group import Group, Stratum, as_matrix
from dfdx.verbs.effects.settings import Settings, reads


def crude(group: Group, settings: Settings) -> Table:
    """Among the subjects who have the levels that `when` names. A number there narrows nothing."""
    levels = [choices.of_pattern for choices in settings.others.values()]
    strata = [
        tuple((place, at) for place, at in enumerate(combination) if levels[place] is not None)
        for combination in settings.combinations
    ]
    of_stratum = partial(
        _of_number if settings.own.of_pattern is None else _of_levels, group, settings
    )
    distinct = list(dict.fromkeys(strata))
    found = dict(zip(distinct, group.each(of_stratum, distinct), strict=True))
    return {
        name: np.concatenate([found[each][name] for each in strata]) for name in found[strata[0]]
    }


def _of_levels(group: Group, settings: Settings, stratum: Stratum) -> Table:
    own, table = settings.own, group.level_counts(settings, stratum)
    log_odds = logit(table["observed"] / table["n"])
    ratio = np.exp(log_odds - log_odds[own.reference])
    ratio[own.reference] = 1 if table["n"][own.reference] else np.nan
    return table | {"crude_odds_ratio": ratio}


def _of_number(group: Group, settings: Settings, stratum: Stratum) -> Table:
    """From the fit of its own terms alone."""
    name, own, formula = settings.name, settings.own, group.formula
    table: Table = {each: np.full(len(own), np.nan) for each in [*group.sums, "crude_odds_ratio"]}
    used = [Term((factor,)) for term in formula.terms for factor in term.factors]
    terms = [
        t for t in dict.fromkeys([*used, *formula.terms]) if reads(formula, t.factors) == {name}
    ]
    if not terms:
        return table
    alone = formula.with_terms([Term(()), *terms])
    with suppress(DfdxError):
        matrix = as_matrix(group.spec.design(alone, {name: own.column}, len(own))[0])
        predictor = group.fit_alone(alone, settings, stratum)
        table["crude_odds_ratio"] = np.exp(
            log_odds_ratios(predictor, matrix - matrix[own.reference])
        )
    return table
