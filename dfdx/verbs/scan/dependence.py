"""Find the column, if there is one, within whose values the residuals are dependent."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import scipy

from dfdx.core.assessment import Assessment
from dfdx.errors import DfdxError
from dfdx.frames.source import Source
from dfdx.kernels.arrays import Array, map_columns
from dfdx.kernels.column import Column, Label
from dfdx.kernels.logit import expit
from dfdx.kernels.numbering import number_rows
from dfdx.kernels.sums import sum_by
from dfdx.stats.variance import FEWEST_CLUSTERS
from dfdx.stats.within import Dependence, Levels, dependence, without_trend
from dfdx.verbs.scan.cells import on_cells
from dfdx.verbs.scan.leaks import find_leak
from dfdx.verbs.scan.rows import Sample, samples
from dfdx.verbs.scan.segments import LIKE_AN_ID, Segments, is_named_like_an_id
from dfdx.verbs.scan.trials import trials

_FEWEST_LEVELS = 25  # with fewer, a column that is not named like an id is a factor
_MOST_GRADES = 50
_FIXED = 0.95  # the share of the variance of the log-odds that lies between a score's values
_MOST_DF = 12  # of a column that might account for the dependence
_CURVE_DF = 4
_LEAST_SIZE = 1.2  # of the mean cluster
_LARGEST_SHARE = 0.25  # of the subjects, in one cluster
_ALPHA = 0.005  # for all the columns together
_BREADTH = 1.8
_LEFT = 0.25  # the share of the dependence that must outlast a trend, or another column


class Cluster(NamedTuple):
    columns: Sequence[Column]
    size: int  # its values
    test: Dependence
    tried: int  # columns

    @property
    def names(self) -> list[Label]:
        return [column.name for column in self.columns]


class _Candidate(NamedTuple):
    columns: Sequence[Column]
    codes: Array  # of the tested rows
    size: int  # its values
    has_order: bool
    is_label: bool  # and not a measurement, such as one that is taken once in each cluster


def find_cluster(assessment: Assessment, source: Source, names: Sequence[Label]) -> list[Label]:
    """Those of these columns to give as `cluster=`, from the group which shows it best.

    A column with missing values is passed over, since `cluster=` would leave their rows out.
    """
    alpha, best, incomplete = _ALPHA / assessment.keys.height, [], set()
    for sample in samples(assessment, source, names):
        incomplete |= {name for name in names if sample.columns[name].missing is not None}
        if found := cluster_of(sample, alpha):
            best.append((found.test.z, found.names))
    best = [each for each in best if incomplete.isdisjoint(each[1])]
    return max(best, key=lambda each: each[0])[1] if best else []


def cluster_of(sample: Sample, alpha: float = _ALPHA) -> Cluster | None:
    """A date that is split into its year, month and day counts as well."""
    listed = map_columns(lambda n: _candidate(sample, n), list(sample.columns), len(sample.n))
    candidates = [each for each in [*listed, _split_date(sample)] if each]
    if not candidates or not sample.fit.design.height:
        return None
    terms, limit = _terms(sample, sample.fit.state.eta), np.log(alpha / len(candidates))
    tests = [(each, _test(sample, each, terms, limit)) for each in candidates]
    found = [(each, test) for each, test in tests if test and not _is_predictor(sample, each, test)]
    if not found:
        return None
    strongest = max(test.z for _, test in found)
    best, test = max(
        found,
        key=lambda f: (
            f[0].is_label and f[1].z > 0.7 * strongest,
            round(f[1].z, 6),
            -len(f[0].columns),
        ),
    )
    # A covariate that the model lacks makes the rows that share it look dependent.
    if (eta := _with_strongest(sample, best)) is not None:
        after = dependence(_levels(best, _terms(sample, eta)))
        if after.z < _LEFT**2 * test.z or after.log_p > np.log(0.01):
            return None
    return Cluster(best.columns, best.size, test, len(candidates))


def _candidate(sample: Sample, name: Label) -> _Candidate | None:
    segments, subjects = sample.segments[name], sample.drawn.sum()
    column, is_time = sample.columns[name], False
    is_id = is_named_like_an_id(column)
    fewest = FEWEST_CLUSTERS if is_id else _FEWEST_LEVELS
    if isinstance(segments, Segments) and segments.first[0] is not None:
        column, is_time = segments.column, segments.is_time
        if not fewest <= segments.distinct <= subjects / _LEAST_SIZE:
            return None
    elif isinstance(segments, str) and segments != LIKE_AN_ID:
        return None
    if sample.has(name) and not (is_id or is_time):
        return None
    is_label = column.coded or is_id or is_time
    return _numbered(sample, [column], fewest, is_time or not is_label, is_label)


def _split_date(sample: Sample) -> _Candidate | None:
    named = {str(name).casefold(): column for name, column in sample.columns.items()}
    if not {"month", "day"} <= named.keys():
        return None
    parts = [named[part] for part in ("year", "month", "day") if part in named]
    parts = [part for part in parts if isinstance(sample.segments[part.name], Segments)]
    return _numbered(sample, parts, _FEWEST_LEVELS, True, True) if len(parts) > 1 else None


def _numbered(
    sample: Sample, columns: Sequence[Column], fewest: int, has_order: bool, is_label: bool
) -> _Candidate | None:
    codes, examples = number_rows(columns, len(sample.n))
    (mass,) = sum_by(codes, len(examples), [sample.drawn])
    if len(mass) < fewest or mass.mean() < _LEAST_SIZE or mass.max() > _LARGEST_SHARE * mass.sum():
        return None
    return _Candidate(columns, codes[sample.tested], len(mass), has_order, is_label)


def _terms(sample: Sample, eta: Array) -> list[Array]:
    """Each row's part in the sums of its level."""
    counts, p = sample.fit.counts, expit(eta)
    squares = counts.events, counts.n - counts.events
    ones, zeros = squares if sample.weights is None else sample.weights[1]
    variance = counts.n * p * (1 - p)
    residual = counts.events - counts.n * p
    return [residual, ones * (1 - p) ** 2 + zeros * p**2, variance, variance * p * (1 - p)]


def _levels(candidate: _Candidate, terms: Sequence[Array]) -> Levels:
    return Levels(*sum_by(candidate.codes, candidate.size, terms))


def _test(
    sample: Sample, candidate: _Candidate, terms: Sequence[Array], limit: float
) -> Dependence | None:
    """None unless the dependence is clear, is spread over many levels, and is no mere trend."""

    def measure(levels: Levels) -> Dependence:
        test = dependence(levels)
        if sample.weights is None:
            return test
        return test._replace(log_p=max(test.log_p, scipy.special.log_ndtr(-test.breadth)))

    levels = _levels(candidate, terms)
    test = measure(levels)
    if test.log_p > limit or test.breadth < _BREADTH:
        return None
    if not candidate.has_order and not _may_be_grades(sample, candidate):
        return test
    rough = measure(without_trend(levels))
    is_clear = rough.log_p < np.log(0.01) and rough.breadth >= _BREADTH
    return test if rough.z >= _LEFT * test.z and (is_clear or not candidate.has_order) else None


def _may_be_grades(sample: Sample, candidate: _Candidate) -> bool:
    """Labels such as A1 to G5, whose order may mean something."""
    segments = sample.segments[candidate.columns[0].name]
    if candidate.size > _MOST_GRADES or isinstance(segments, str):
        return False
    return not is_named_like_an_id(segments.column) and not find_leak(sample, segments)


def _is_predictor(sample: Sample, candidate: _Candidate, test: Dependence) -> bool:
    """A number that leaks the outcome; one whose curve is clearer than the dependence; or one, such
    as a score, that fixes the model's prediction, so that rows which share it share any misfit.
    """
    segments = sample.segments[candidate.columns[0].name]
    if candidate.is_label or isinstance(segments, str):
        return False
    results = [each for trial in trials(sample, [segments]) for each in trial.results.values()]
    if any(each.drop > test.z**2 for each in results if each.df <= _CURVE_DF):
        return True
    n, eta = sample.fit.counts.n, sample.fit.state.eta
    eta = eta - np.average(eta, weights=n)
    mass, total = sum_by(candidate.codes, candidate.size, [n, n * eta])
    between, whole = np.sum(total**2 / np.where(mass > 0, mass, 1)), n @ eta**2
    is_whole = all(isinstance(value, int) for value in segments.first)
    if not is_whole and between > _FIXED * whole > 1e-12:
        return True
    return find_leak(sample, segments) is not None


def _with_strongest(sample: Sample, cluster: _Candidate) -> Array | None:
    """The log-odds once the model has the best column that is far coarser than the clusters."""
    names = [column.name for column in cluster.columns]
    others = [
        each
        for name, each in sample.segments.items()
        if isinstance(each, Segments) and [name] != names and not find_leak(sample, each)
    ]
    options = [
        (round(result.drop, 6), trial.segments.codes, trial.shapes[shape])
        for trial in trials(sample, others)
        for shape, result in trial.results.items()
        if result.df <= min(cluster.size / 5, _MOST_DF)
    ]
    if not options:
        return None
    _, codes, contrasts = max(options, key=lambda option: option[0])
    try:
        fit = sample.refit(on_cells(contrasts, codes[sample.tested]))
    except DfdxError:
        return None
    # An outcome that is constant in each cluster is easily overfitted, which leaves nothing to see.
    return fit.eta if fit.moments[1].sum() > _LEFT * sample.fit.moments[1].sum() else None
