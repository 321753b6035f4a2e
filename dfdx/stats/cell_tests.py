"""Score tests of whether a fit's residuals differ between cells of rows.

Rao's statistic has too heavy a tail where few events are expected. So a p-value comes from the
smaller of that statistic and its saddlepoint counterpart, which is close to a likelihood ratio.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import scipy

from dfdx.kernels.arrays import Array
from dfdx.kernels.logit import expit, logit
from dfdx.stats.dependence import clustered_statistic

# A contrast of which the model leaves less than this share of the variance is already in it.
_IN_THE_MODEL = 1e-7


class Result(NamedTuple):
    statistic: float
    df: int
    log_p: float
    drop: float = 0.0  # in the deviance, beyond chance
    design_effect: float = 1.0  # what chance alone takes off the deviance, for each df


@dataclass(frozen=True)
class Cells:
    """Observed minus expected events in each cell, allowing for the estimated coefficients."""

    score: Array
    covariance: Array
    variance: Array  # Σv
    noise: Array  # the variance of a cell's sum if the coefficients were known: Σv, unweighted
    share: Array  # Σvp / Σv
    clustered: Array | None  # the covariance between clusters, not centred
    clusters: int
    cross: Array  # Σvx of each cell, in coordinates where the design's information is the identity

    @property
    def information(self) -> Array:
        """The covariance of the scores of a plain sample."""
        return np.diag(self.variance) - self.cross @ self.cross.T

    def test(self, contrasts: Array) -> Result | None:
        """The joint test of these columns of cell values. None if the model has them all."""
        raw_sizes, raw_axes = np.linalg.eigh(contrasts.T @ (self.noise[:, None] * contrasts))
        real = raw_sizes > 1e-12 * raw_sizes.max(initial=0)
        units = contrasts @ (raw_axes[:, real] / np.sqrt(raw_sizes[real]))
        sizes, axes = np.linalg.eigh(units.T @ self.covariance @ units)
        new = sizes > _IN_THE_MODEL
        if not new.any():
            return None
        standard = units @ (axes[:, new] / np.sqrt(sizes[new]))
        z = standard.T @ self.score
        statistic, df = float(z @ z), len(z)
        tempered = self._saddlepoint(standard @ z, statistic) if statistic > df else statistic
        log_p = log_chi_square_tail(tempered := min(statistic, tempered), df)
        inverse = np.linalg.pinv(standard.T @ self.information @ standard, hermitian=True)
        drop, chance = z @ inverse @ z * (tempered / statistic if statistic else 0), inverse.trace()
        if self.clustered is None:
            return Result(statistic, df, log_p, drop - chance, chance / df)
        effects = standard.T @ self.clustered @ standard
        scaled, own_df = clustered_statistic(np.array(statistic), effects, np.array(self.clusters))
        log_p = max(log_p, log_chi_square_tail(float(scaled), float(own_df)))
        chance = max(chance, np.sum(inverse * (effects - np.outer(z, z) / self.clusters)))
        statistic /= max(effects.trace() / df, 1)
        return Result(statistic, df, log_p, drop - chance, chance / df)

    def _saddlepoint(self, direction: Array, statistic: float) -> float:
        """Twice the Cramér rate of the score along the direction in which it is largest."""
        live = self.noise > 0
        # Each cell is a binomial; its part in the score is net of what the model absorbs.
        share, variance = self.share[live], self.variance[live] ** 2 / self.noise[live]
        loading = (self.covariance @ direction)[live] / self.variance[live]
        loading /= np.sqrt(loading**2 @ variance)
        size, log_odds = variance / (share * (1 - share)), logit(share)
        z = np.sqrt(statistic)

        def shortfall(t: float) -> float:
            cumulant = np.logaddexp(0, log_odds + t * loading) + np.log1p(-share)
            return size @ (cumulant - t * loading * share) - t * z

        return -2 * scipy.optimize.minimize_scalar(shortfall, bounds=(0, 2 * z)).fun

    def departures(self, sets: Array) -> tuple[Array, Array]:
        """For each row of cell memberships: its z, and a tempered z² by which to compare them."""
        noise, variance = sets @ self.noise, sets @ self.variance
        left = np.einsum("ij,ij->i", sets @ self.covariance, sets)
        z = np.where(left > _IN_THE_MODEL * noise, sets @ self.score / np.sqrt(left), 0)
        share = (sets @ (self.share * self.noise)) / noise
        variance = variance**2 / noise
        excess = np.sign(z) * np.maximum(np.abs(z) * np.sqrt(variance) - 0.5, 0)
        events, others = variance / (1 - share), variance / share
        deviance = 2 * (
            scipy.special.kl_div(np.maximum(events + excess, 0), events)
            + scipy.special.kl_div(np.maximum(others - excess, 0), others)
        )
        strength = np.minimum(z**2, deviance)
        if self.clustered is not None:
            between = np.einsum("ij,ij->i", sets @ self.clustered, sets)
            strength = np.minimum(strength, z**2 * left / between)
        return z, np.nan_to_num(strength)


def log_chi_square_tail(statistic: float, df: float) -> float:
    """Finite where the tail itself underflows, so that strong findings can still be ranked."""
    tail = scipy.special.chdtrc(df, max(statistic, 0))
    if tail > 1e-300:
        return float(np.log(tail))
    half, shape = statistic / 2, df / 2
    leading = (shape - 1) * np.log(half) - half - scipy.special.gammaln(shape)
    return float(leading - np.log1p(-(shape - 1) / half))


def holm(p_values: Array) -> Array:
    """Holm's (1979) adjustment."""
    order, adjusted = np.argsort(p_values), np.empty(len(p_values))
    adjusted[order] = np.maximum.accumulate(p_values[order] * np.arange(len(order), 0, -1))
    return np.minimum(adjusted, 1)


def shifted_drop(n: Array, eta: Array, excess: Array) -> float:
    """The fall in deviance if each cell's log-odds shift until it expects `excess` more events.

    `n` has a row for each cell, with its subjects at each of the log-odds `eta`. Unlike a score
    statistic, this holds for effects of any size.
    """
    events = (n @ expit(eta) + excess).clip(0, n.sum(axis=1))
    shift, step = np.zeros(len(n)), 16.0
    for _ in range(20):
        expected = (n * expit(eta + shift[:, None])).sum(axis=1)
        shift, step = shift + np.where(expected < events, step, -step), step / 2
    rise = np.logaddexp(0, eta + shift[:, None]) - np.logaddexp(0, eta)
    return float(2 * (shift @ events - np.sum(n * rise)))


def net_statistic(own: Cells, other: Cells, shared: Array, contrasts: tuple[Array, Array]) -> float:
    """The score statistic of `own` cells' contrasts, once the model has those of the `other`.

    `shared` is Σv in each pair of cells, and the statistic is that of a plain sample.
    """
    mine, theirs = contrasts
    between = mine.T @ (shared - own.cross @ other.cross.T) @ theirs
    alone = theirs.T @ other.information @ theirs
    joint = np.block([[alone, between.T], [between, mine.T @ own.information @ mine]])
    score = np.append(theirs.T @ other.score, mine.T @ own.score)
    scale = np.sqrt(np.append(other.variance @ theirs**2, own.variance @ mine**2)) + 1e-150

    def statistic(size: int) -> float:
        sizes, axes = np.linalg.eigh((joint / np.outer(scale, scale))[:size, :size])
        new = sizes > _IN_THE_MODEL
        return float(((score / scale)[:size] @ axes[:, new]) ** 2 @ (1 / sizes[new]))

    return statistic(len(score)) - statistic(len(alone))
