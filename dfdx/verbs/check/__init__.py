"""`check`: numerical problems, each with a sentence that says what to do."""

from __future__ import annotations

from typing import Unpack

import numpy as np

from dfdx.core.assessment import Assessment
from dfdx.core.counted import Needs
from dfdx.core.options import Options
from dfdx.core.request import Request
from dfdx.core.table import Plan, Result, Shape, from_records
from dfdx.core.verb import formula_verb
from dfdx.frames.source import Schema
from dfdx.verbs.check.problems import Problem, missing_problems, model_problems

COLUMNS: Schema = {"problem": "text", "term": "text", "value": "float", "detail": "text"}


@formula_verb(Shape(COLUMNS))
def check(request: Request, **_: Unpack[Options]) -> Plan:
    """Look for the numerical problems that make a logistic regression mislead.

    | `problem` | `value` |
    |---|---|
    | separation | subjects that are fitted perfectly |
    | zero_cell | subjects at a level that has only one outcome |
    | aliased | null |
    | collinearity | gvif^(1 / df), when above 10, less what centring would remove |
    | few_events | the rarer outcome's count for each coefficient, when below 10 |
    | similar_levels | spellings of what may be one level |
    | not_fitted | null; the group has no fit, and `detail` says why |
    | missing_rows | rows that lack the column |

    Returns:
        A row for each problem found, and none if none was: `problem`, `term`, `value`, `detail`.

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic()
        >>> df.logdx.check("y ~ age + I(2 * age)")[["problem", "term"]]
           problem        term
        0  aliased  I(2 * age)
    """
    return Plan(COLUMNS, _compute, Needs(quiet=True))


def _compute(assessment: Assessment) -> Result:
    every, place, reasons = assessment.every_group()
    found: list[list[Problem]] = [[] for _ in range(len(every))]
    for group, problem in model_problems(assessment):
        found[place[group]].append(problem)
    for group, reason in reasons.items():
        found[group].append(Problem("not_fitted", None, np.nan, f"This group has no fit. {reason}"))
    for group, problem in missing_problems(every.sums, assessment.counted.request):
        found[group].append(problem)
    return from_records(found, COLUMNS)._replace(keys=every.keys)
