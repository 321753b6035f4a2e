"""Two columns together, for what they add beyond each alone."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from dfdx.errors import DfdxError
from dfdx.kernels.arrays import Array
from dfdx.progress import tracked
from dfdx.verbs.scan.cells import cell_scores, on_cells
from dfdx.verbs.scan.finding import NOTHING_LEFT, Finding, counts_in, skipped
from dfdx.verbs.scan.rows import Sample
from dfdx.verbs.scan.terms import first_that_works
from dfdx.verbs.scan.trials import FEW_LEVELS, Trial, luck, spline, worst_set
from dfdx.verbs.scan.whole import recount
from dfdx.verbs.scan.writer import Writer


@dataclass(frozen=True)
class _Side:
    """A column as one half of a pair, with its rarer levels pooled."""

    trial: Trial
    codes: Array
    effects: Array  # its own effect on each cell, which the pair is tested beyond
    scores: Array  # what is multiplied
    sets: Array
    words: list[str]
    cells: list[Array]  # of the column's own, in each set

    @staticmethod
    def of(trial: Trial) -> "_Side":
        segments = trial.segments
        cells, present = len(segments.n), len(segments.first)
        describe = trial.sample.whole.get(trial.name, (None, segments))[1].describe
        if segments.centres is None:
            common = np.sort(np.argsort(-segments.n, kind="stable")[:FEW_LEVELS])
            pool = np.full(cells, len(common))
            pool[common] = np.arange(len(common))
            words = [describe(cell[None]) for cell in common]
            levels = np.eye(pool.max() + 1)
            effects = levels[:, 1:]
            sets, own = levels[: len(common)], list(common[:, None])
            return _Side(trial, pool[segments.codes], effects, effects, sets, words, own)
        line = trial.beside_missing(spline(segments, 2))
        smooth = spline(segments, 5) if present > 5 else np.eye(present)[:, 1:]
        third = max(present // 3, 1)
        runs = [np.arange(third), np.arange(present - third, present)]
        runs = [*runs, *np.arange(present, cells)[:, None]]
        sets = np.array([np.isin(np.arange(cells), run) for run in runs], float)
        words = [describe(run) for run in runs]
        return _Side(trial, segments.codes, trial.beside_missing(smooth), line, sets, words, runs)

    def texts(self) -> list[str]:
        """Ways to write it, from the fullest."""
        writer = Writer(self.trial)
        if writer.present < 2:
            return [writer.missing]
        if writer.segments.centres is not None:
            texts = [writer.plain]
        else:
            texts = [writer.factor, *writer.indicators()]
        return [*texts, writer.missing] if writer.segments.has_missing else texts


def pairs_of(sample: Sample, trials: Sequence[Trial]) -> list[Finding]:
    pairs = list(combinations(map(_Side.of, trials), 2))
    findings = [_pair(sample, a, b) for a, b in tracked(pairs, "pairs")]
    if sample.stream:
        recount(sample, [finding for finding in findings if finding.cells])
    return findings


def _pair(sample: Sample, a: _Side, b: _Side) -> Finding:
    """Refit with both columns, and test their product against that fit."""
    first, second, tested = a.trial.name, b.trial.name, sample.tested
    effects = on_cells(a.effects, a.codes[tested]).plus(on_cells(b.effects, b.codes[tested]))
    codes, size = (
        a.codes.astype(np.int32) * len(b.effects) + b.codes,
        len(a.effects) * len(b.effects),
    )
    try:
        fit = sample.refit(effects)
        (cells,) = cell_scores(fit, [(codes[tested], size)], sample.weights, sample.cluster)
    except DfdxError:
        return skipped(first, "the two columns could not be fitted", second)
    if cells.variance.sum() < 1 or not (result := cells.test(np.kron(a.scores, b.scores))):
        return skipped(first, NOTHING_LEFT, second)
    sets = np.kron(a.sets, b.sets)
    worst, _ = worst_set(cells, sets, np.bincount(codes, sample.drawn, size))
    of_a, of_b = divmod(worst, len(b.sets))
    words, own = (
        f"{a.words[of_a]} and {b.words[of_b]}",
        {first: a.cells[of_a], second: b.cells[of_b]},
    )
    counts = counts_in(sample, sets[worst][codes], fit)

    def advise() -> str | None:
        known = sample.formula.predictors if sample.formula else []
        texts = [
            f"{left}{':' if {left.strip('`'), right.strip('`')} <= set(known) else '*'}{right}"
            for left in a.texts()
            for right in b.texts()
        ]
        return first_that_works(sample, [first, second], texts, result.drop)

    drop = result.drop - luck(result.df) * result.design_effect
    gain = float(np.clip(drop / sample.deviance, 0, 1))
    return Finding(first, "misfit", words, second, result, gain, counts, advise, cells=own)
