"""The mean and the covariance inside a box: from the exact gradient where there is one, or from particles."""

import math
from typing import NamedTuple

import numpy as np
from scipy.linalg import blas

from gpexp.checks import Array
from gpexp.numerics.normal import truncated
from gpexp.orthant.box import Box
from gpexp.orthant.effort import Effort
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.estimators.auto import auto, best_proposal
from gpexp.orthant.estimators.smc import Pilot
from gpexp.orthant.exact import parts
from gpexp.orthant.gradients.particles import widening
from gpexp.orthant.sampling.groups import GROUPS, tail_widening
from gpexp.orthant.sampling.proposal import Proposal, sample_total

_AIM = (
    1.5e-3  # the root mean square of the means' errors, in standard deviations; the worst may be twice that
)
_FIRST_SAMPLES = 2**18
_FEW_VARIABLES = 20
_EXACT_ERROR = 1e-8


class BoxMoments(NamedTuple):
    mean: Array
    cov: Array
    deviations: Array  # rows whose squares sum to the squared errors of the mean, or of any linear map of it
    estimate: Estimate


def box_moments(box: Box, samples: int | None, rng: np.random.Generator) -> BoxMoments:
    if not len(box):
        return BoxMoments(np.empty(0), np.empty((0, 0)), np.empty((1, 0)), Estimate(0.0, 0.0))
    if np.count_nonzero(box.correlation) == len(box):
        logs, mean, variance = truncated(
            box.lower, box.upper, box.width, np.zeros(len(box)), np.ones(len(box))
        )
        errors = np.diag(_EXACT_ERROR * np.sqrt(variance))
        return BoxMoments(mean, np.diag(variance), errors, Estimate(math.fsum(logs), 0.0))
    return _exact(box, rng) or _sampled(box, samples, rng)


def _exact(box: Box, rng: np.random.Generator) -> BoxMoments | None:
    """Unless narrow limits, a nearly singular matrix or a far tail would leave it to cancellation."""
    if parts.split(box)[1] is not None or min(box.width.min(), box.factor().diagonal().min()) < 1e-2:
        return None
    estimate, R = auto(box, Effort(gradient=True), rng), box.correlation
    if (gradient := estimate.gradient) is None or np.abs(gradient.mean).max() > 100:
        return None
    cov = R + R @ (2 * gradient.cov - np.outer(gradient.mean, gradient.mean)) @ R
    return BoxMoments(R @ gradient.mean, cov, _EXACT_ERROR * np.eye(len(box)), estimate)


def _sampled(box: Box, samples: int | None, rng: np.random.Generator) -> BoxMoments:
    budget = samples or sample_total(Effort(rtol=_AIM), len(box))
    pilot = Pilot(budget, rng)
    sums = _Sums(best_proposal(box, pilot).proposal, len(box))
    more = batch = budget - pilot.spent if samples else min(_FIRST_SAMPLES, budget // 4)
    # In many dimensions a group may correlate some pair of variables; many groups dilute that.
    largest = 2**12 if len(box) > _FEW_VARIABLES else 2**14
    while True:
        sums.add(more, max(GROUPS, batch // largest) * more // batch, rng)
        result = sums.moments(pilot.spent)
        errors = np.linalg.norm(result.deviations, axis=0) / np.sqrt(np.maximum(result.cov.diagonal(), 1e-12))
        excess = max(math.sqrt(np.mean(errors**2)), errors.max() / 2) / _AIM
        more = (
            min(math.ceil((excess**2 - 1) * sums.samples / batch), (budget - sums.samples) // batch) * batch
            if excess > 1
            else 0
        )
        if samples or more <= 0:
            return result


class _Sums:
    """Weighted sums of the particles' innovations, which are turned into variables only at the end."""

    def __init__(self, proposal: Proposal, size: int) -> None:
        self.proposal, self.samples = proposal, 0
        self.own = np.argsort(proposal.order)[:size]  # a common factor may have been added
        self.squares = np.zeros_like(proposal.factor, order="F")
        self.rows: list[tuple[float, float]] = []
        self.means: list[Array] = []

    def add(self, samples: int, groups: int, rng: np.random.Generator) -> None:
        self.samples += samples
        for log_probability, unevenness, innovations, log_weights, _ in self.proposal.groups(
            samples, rng, groups, shuffled=True
        ):
            self.rows.append((log_probability, unevenness))
            weights = np.exp(log_weights - log_weights.max())
            weights /= weights.sum()
            self.means.append(innovations @ weights)
            innovations *= np.sqrt(weights)
            share = math.exp(min(log_probability - self.rows[0][0], 200))
            self.squares = blas.dsyrk(share, innovations.T, 1.0, self.squares, trans=True, overwrite_c=True)

    def moments(self, spent: int) -> BoxMoments:
        rows, factor = np.array(self.rows), self.proposal.factor[self.own]
        shares = np.exp(np.minimum(rows[:, 0] - rows[0, 0], 200))
        mean = shares @ self.means / shares.sum()
        cov = (self.squares + np.triu(self.squares, 1).T) / shares.sum() - np.outer(mean, mean)
        wider = widening(len(rows)) * tail_widening(rows, self.samples)
        deviations = (self.means - mean) * (wider * shares / shares.sum())[:, None]
        estimate = self.proposal.summarise(rows, self.samples + spent)
        return BoxMoments(
            self.proposal.centre[self.own] + factor @ mean,
            factor @ cov @ factor.T,
            deviations @ factor.T,
            estimate,
        )
