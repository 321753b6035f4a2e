"""The search behind `scan`, in one group: what each column is, and which findings are one."""

from collections.abc import Collection, Sequence
from functools import partial

import numpy as np
import scipy

from dfdx.kernels.column import Label
from dfdx.stats.cell_tests import Result, holm, net_statistic
from dfdx.stats.variance import FEWEST_CLUSTERS
from dfdx.verbs.scan.dependence import Cluster, cluster_of
from dfdx.verbs.scan.finding import NOTHING_LEFT, Finding, counts_in, skipped
from dfdx.verbs.scan.leaks import Leak, find_leak
from dfdx.verbs.scan.pairs import pairs_of
from dfdx.verbs.scan.rows import Sample
from dfdx.verbs.scan.segments import Segments
from dfdx.verbs.scan.terms import suggest
from dfdx.verbs.scan.trials import Trial, trials

_LEAST_INFORMATION = 1.0  # Σp(1 - p), below which the fit is all but separated
_LEAK_ALPHA = 1e-4
_LEAK_GAIN = 0.2
_MOST_CAUSES = 8  # that each finding is tried against


def search(
    sample: Sample, given: Collection[Label], seeks_cluster: bool, pairs: bool, alpha: float
) -> list[Finding]:
    """The `given` columns are the user's clusters, which have a row only if they are times."""
    if sample.cluster is not None and len(np.unique(sample.cluster)) < FEWEST_CLUSTERS:
        reason = "there are too few clusters"
        return [skipped(name, reason) for name in sample.columns if name not in given]
    is_testable = sample.fit.moments[1].sum() >= _LEAST_INFORMATION
    cluster = cluster_of(sample) if seeks_cluster and is_testable else None
    if cluster:
        sample = sample.within(cluster.columns)
        given = cluster.names if len(cluster.names) == 1 else []
    found = {
        name: each
        for name, each in sample.segments.items()
        if name not in given or (isinstance(each, Segments) and each.is_time)
    }
    findings = [skipped(name, why) for name, why in found.items() if isinstance(why, str)]
    usable = [each for each in found.values() if isinstance(each, Segments)]
    tried = {trial.name: trial for trial in trials(sample, usable if is_testable else [])}
    findings += [_single(*_widest(sample, each, tried.get(each.column.name))) for each in usable]
    if pairs:
        apart = {finding.column for finding in findings if finding.role == "leak"}
        sides = [t for name, t in tried.items() if name not in apart and name not in given]
        findings += pairs_of(sample, [side for side in sides if not _is_drift(side)])

    tested = [finding for finding in findings if finding.result]
    adjusted = holm(np.exp([finding.result.log_p for finding in tested if finding.result]))
    for finding, p_value in zip(tested, adjusted.tolist(), strict=True):
        finding.p_adjusted, finding.flagged = p_value, p_value < alpha
    if cluster:
        findings = [f for f in findings if f.flagged or f.column not in given]
        findings.append(_of_cluster(sample, cluster))
    findings.sort(key=_rank)
    causes = [
        f for f in findings if f.flagged and f.other is None and f.role in ("misfit", "drift")
    ]
    ranked = [(finding, tried[finding.column]) for finding in causes if finding.column in tried]
    _explain(ranked, alpha / max(len(tested), 1))
    return findings


def _rank(finding: Finding) -> tuple[int, float, float]:
    if finding.result is None:
        return 2, 0, 0
    log_p = round(finding.result.log_p, 6)
    return (0, -round(finding.gain, 9), log_p) if finding.flagged else (1, log_p, 0)


def _is_drift(trial: Trial) -> bool:
    """A calendar number that the model has as a covariate is one like any other."""
    is_date = trial.segments.column.kind == "time"
    return trial.segments.is_time and (is_date or not trial.sample.has(trial.name))


def _widest(
    sample: Sample, segments: Segments, trial: Trial | None
) -> tuple[Sample, Segments, Trial | None]:
    """On all of a stream's rows. Their counts know no clusters, so under those the test stays."""
    if not sample.whole:
        return sample, segments, trial
    whole, segments = sample.whole[segments.column.name]
    if sample.cluster is None and whole.fit.moments[1].sum() >= _LEAST_INFORMATION:
        (trial,) = trials(whole, [segments])
    return whole, segments, trial


def _single(sample: Sample, segments: Segments, trial: Trial | None) -> Finding:
    name, result = segments.column.name, trial.result if trial else None
    if leak := find_leak(sample, segments):
        is_clear = trial and result and result.log_p < np.log(_LEAK_ALPHA)
        if trial and result and is_clear and trial.gain >= _LEAK_GAIN:
            return _of_leak(sample, segments, leak, result, trial.gain)
        # The model may be so good that it leaves little to test.
        if leak.is_exact and leak.alone.log_p < np.log(0.01):
            return _of_leak(sample, segments, leak, leak.alone, 1.0)
    if trial is None or result is None:
        return skipped(name, NOTHING_LEFT if trial else "the fit leaves no residual")
    words = segments.describe(np.flatnonzero(trial.worst))
    counts = counts_in(sample, trial.worst[segments.codes])
    finding = Finding(name, "misfit", words, None, result, trial.gain, counts)
    if _is_drift(trial):
        advice = (
            f"The model's calibration changes over {name}: find out what changed, and recalibrate "
            "or refit on the period that is most like the one to come."
        )
        finding.role, finding.advise = "drift", lambda: advice
    else:
        finding.advise = partial(suggest, trial)
    return finding


def _of_leak(sample: Sample, segments: Segments, leak: Leak, test: Result, gain: float) -> Finding:
    name, words = segments.column.name, segments.describe(np.flatnonzero(leak.cells))
    counts = counts_in(sample, leak.cells[segments.codes])
    how = "gives" if leak.is_exact else "all but gives"
    advice = (
        f"Check whether {name} is known when the prediction is made: it {how} the outcome away, "
        "and must stay out of the model if it is recorded later."
    )
    gain = 1.0 if leak.is_exact else min(gain, 0.99)
    return Finding(name, "leak", words, None, test, gain, counts, lambda: advice)


def _of_cluster(sample: Sample, cluster: Cluster) -> Finding:
    names, test = [str(name) for name in cluster.names], cluster.test
    words = " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
    advice = (
        f"Rows that share their {words} are dependent, which the other tests here allow for; "
        f"give cluster={names if names[1:] else names[0]!r} to other verbs too."
    )
    size = f"at least {cluster.size:,}" if sample.stream else f"{cluster.size:,}"
    finding = Finding(
        cluster.names[-1], "cluster", f"{size} values of {words}", advise=lambda: advice
    )
    finding.result = Result(test.z, 0, test.log_p)
    finding.gain = float(np.clip(test.excess / sample.deviance, 0, 1))
    finding.p_adjusted, finding.flagged = min(np.exp(test.log_p) * cluster.tried, 1), True
    return finding


def _explain(ranked: Sequence[tuple[Finding, Trial]], alpha: float) -> None:
    """A stronger column explains one that has little left once the model has it."""
    causes: list[Trial] = []
    for finding, trial in ranked:
        options = [(*_left(trial, cause), cause.name) for cause in causes[:_MOST_CAUSES]]
        enough = [o for o in options if o[0] < 0.2 or (o[0] < 0.35 and o[1] > alpha)]
        if enough:
            finding.explained_by = min(enough, key=lambda option: round(option[0], 6))[2]
        else:
            causes.append(trial)


def _left(trial: Trial, cause: Trial) -> tuple[float, float]:
    """The share of a column's drop in deviance that is left beside the cause, and its p-value."""
    sample, cells, theirs = trial.sample, len(trial.segments.n), len(cause.segments.n)
    place = trial.segments.codes.astype(np.int32) * theirs + cause.segments.codes
    shared = np.bincount(place[sample.tested], sample.fit.moments[1], cells * theirs)
    if (result := trial.cells.test(shape := trial.shape)) is None:
        return 1.0, 0.0
    before, after = (
        net_statistic(trial.cells, cause.cells, shared.reshape(cells, theirs), (shape, contrasts))
        / result.design_effect
        for contrasts in (np.empty((theirs, 0)), np.eye(theirs))
    )
    share = (after - result.df) / (before - result.df) if before > result.df else 1.0
    return share, float(scipy.special.chdtrc(result.df, max(after, 0)))
