"""`check`: numerical problems, each with a sentence that says what to do."""

from __future__ import annotations

from typing import Any

import numpy as np

from dfdx.counts.tally import Tally, merge_tallies, tally_batch
from dfdx.frames.source import Schema, Table
from dfdx.kernels.column import Label
from dfdx.progress import tracked
from dfdx.reading.rows import Rows
from dfdx.study.options import Context, Labels, Method, Missing, Options
from dfdx.study.output import records
from dfdx.study.parts import Group
from dfdx.study.run import Run
from dfdx.study.study import open_study
from dfdx.study.verb import verb
from dfdx.verbs.check.problems import Problem, missing_problems, model_problems

COLUMNS: Schema = {"problem": "text", "term": "text", "value": "float", "detail": "text"}


@verb
def check(
    frame: Any,
    formula: str,
    *,
    by: Labels = None,
    event: object = None,
    trials: Label = None,
    freq: Label = None,
    offset: Label = None,
    missing: Missing = "drop",
    method: Method = "mle",
    context: Context = None,
) -> Any:
    """Look for the numerical problems that make a logistic regression mislead.

    | `problem` | `value` |
    |---|---|
    | separation | subjects that are fitted perfectly |
    | zero_cell | subjects at a level that has only one outcome |
    | aliased | null |
    | collinearity | gvif^(1 / df), when above 10 |
    | few_events | the rarer outcome's count for each coefficient, when below 10 |
    | similar_levels | spellings of what may be one level |
    | missing_rows | rows that lack the column |

    Args:
        frame: A pandas, polars, lazy, Dask or Spark frame.
        formula: A logistic regression, such as `"y ~ a * b"`.

    Returns:
        A row for each problem found, and none if none was: `problem`, `term`, `value`, `detail`.

    Examples:
        >>> import dfdx
        >>> df = dfdx.datasets.clinic()
        >>> df.logdx.check("y ~ age + I(2 * age)")[["problem", "term"]]
           problem        term
        0  aliased  I(2 * age)
    """
    options = Options(by, event, trials, freq, offset, missing, method, context)
    study = open_study(frame, formula, None, options)
    schema = study.with_keys(COLUMNS)

    def compute() -> Table:
        run = study.run(quiet=True)
        fits = run.fits
        # Every group is here, even one that has no complete row.
        gaps = _count_gaps(run)
        found: list[list[Problem]] = [[] for _ in range(len(gaps))]
        places = gaps.match(run.tally.keys.take(run.by, np.array([part.key for part in fits])))
        for place, part in zip(places, tracked(fits, "groups"), strict=True):
            found[place] += model_problems(part)
        for place, problems in enumerate(found):
            problems += missing_problems({name: lost[place] for name, lost in gaps.sums.items()})
        groups = [Group(gaps, slice(place, place + 1)) for place in range(len(gaps))]
        pieces = [records(problems, COLUMNS) for problems in found]
        return study.assemble(schema, COLUMNS, gaps.keys, groups, pieces)

    return study.deliver(schema, compute)


def _count_gaps(run: Run) -> Tally:
    """For each group, the rows that lack each column."""
    assert run.reader.audit is not None
    by, names = run.by, list(run.reader.audit.missing)
    if not names:
        return Tally(run.tally.keys.take(by, np.array([group.key for group in run.groups])), {})

    def count(rows: Rows) -> Tally:
        none = np.zeros(rows.batch.height, bool)
        return tally_batch(rows.batch, by, {name: rows.gaps.get(name, none) for name in names})

    return run.reader.fold(count, merge_tallies)
