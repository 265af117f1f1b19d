"""Student's t inside a region, as a mixture of normal regions over its χ variable s."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.special import gammainc, gammaincc, gammainccinv, gammaincinv, logsumexp, softmax

from gpexp.checks import Array
from gpexp.orthant import plan
from gpexp.orthant.box import Limits
from gpexp.orthant.budget import STUDENT_MOMENTS, Budget
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.expectations import BoxMoments
from gpexp.orthant.question import Question
from gpexp.orthant.samplers.rejection import too_few_accepted
from gpexp.orthant.student import LEAST_LOG_S, ROUGH, Mixture
from gpexp.orthant.truncated.regions import Region, region_of

_TINY = 1e-6  # deviations. Limits so near the mean leave a region's shape to change no more, but by as much.
_APART = 100.0  # the ratio of two values of s, between which a whole power of s shows through any noise
_NEGLIGIBLE, _NOTABLE = 1e-10, 0.03  # a node's share
_LEAST_VARIANCE = 1e-14  # of a variable's own; less may be rounding
_MOST_EXACT_WORK, _AT_ONCE = 1e9, 2**22  # proposals × variables: in all, about a minute; and in one batch


class StudentRegion(Region):
    """v = centre + stretch·z/s, for a normal z. Given equalities, a t is a t again, with more freedom."""

    def __init__(self, question: Question, rng: np.random.Generator) -> None:
        normal, limited = region_of(question), question.of_limited()
        self.pins, self.is_coarse, self.rng = normal.pins, normal.is_coarse, rng
        is_free, self.centre, rank, squared_distance = np.isnan(self.pins), question.mean, 0, 0.0
        pinned = replace(
            question, lower=np.where(is_free, -np.inf, self.pins), upper=np.where(is_free, np.inf, self.pins)
        )
        if len(places := np.flatnonzero(~is_free)):
            form, values = limited.covariance, (self.pins - limited.mean)[places]
            if not plan.has_sampler(form):
                form, places = form.marginal(places), np.arange(len(places))
            _, _, rank, squared_distance, _ = form.given(places, values)
            self.centre = region_of(pinned).moments(None, rng, False).mean
        self.df = question.df + rank
        self.stretch = math.sqrt((question.df + squared_distance) / self.df)
        about = replace(question, mean=self.centre, inherited=question.slack).given(1 / self.stretch)
        limits = np.where(limited.covariance.scale > 0, [about.lower, about.upper], [[-np.inf], [np.inf]])
        lower, upper = np.where(is_free, limits, 0.0)
        self.question = replace(about, lower=lower, upper=upper)
        standard = self.question.of_limited().standard
        self.distance = Limits(*standard).distance
        self.least = math.log(_TINY / np.abs(standard[:2]).max(initial=1, where=np.isfinite(standard[:2])))

    def _at(self, log_s: float, samples: int, with_cov: bool = False) -> BoxMoments:
        """Of z."""
        return region_of(self.question.given(math.exp(log_s))).moments(samples, self.rng, with_cov)

    @cached_property
    def _limit(self) -> tuple[Estimate, int, np.ndarray]:
        """At the least s: the probability, the power of s as which it falls, and the unbounded variables."""
        near, far = self._at(self.least, ROUGH), self._at(self.least + math.log(_APART), ROUGH)
        power = round((far.estimate.log_probability - near.estimate.log_probability) / math.log(_APART))
        least = np.maximum(far.variance / _APART, _LEAST_VARIANCE * self.question.covariance.scale**2)
        return near.estimate, power, near.variance > least

    def _mixture(self, order: int) -> Mixture:
        def solve(log_s: float, budget: Budget) -> Estimate:
            if log_s >= self.least:
                return self._at(log_s, ROUGH).estimate
            estimate, power, _ = self._limit
            return replace(
                estimate, log_probability=estimate.log_probability + power * (log_s - self.least), samples=0
            )

        return Mixture(self.df, solve, self.distance, order=order)

    def moments(self, samples: int | None, rng: np.random.Generator, with_cov: bool) -> BoxMoments:
        """An unbounded variable has those of the orders below df plus the number of bounded directions."""
        mixture, size = self._mixture(2), len(self.centre)
        is_heavy = self.df <= 2 or mixture.terms()[0][0] < self.least
        power, is_unbounded = self._limit[1:] if is_heavy else (0, np.zeros(size, bool))
        exists = np.arange(3) < self.df + power
        orders = [0] if is_heavy and not is_unbounded.any() else np.flatnonzero(exists).tolist()
        unsettled, (log_s, log_weights, logs) = mixture.settle(orders), mixture.terms()
        shares = np.array([softmax(log_weights + logs - order * log_s) for order in orders]).max(axis=0)
        total, is_tail = samples or STUDENT_MOMENTS.of(size), log_s < self.least
        # A part has a weight for each order of moment. The nodes past the least s make up one.
        parts = [
            (log_s[k], np.full(3, log_weights[k]), shares[k])
            for k in np.flatnonzero(~is_tail & (shares > _NEGLIGIBLE))
        ]
        if is_tail.any():
            beyond = log_s[is_tail] - self.least
            tail = [
                logsumexp(log_weights[is_tail] + (power - order * (order in orders)) * beyond)
                for order in range(3)
            ]
            parts.append((self.least, np.array(tail), shares[is_tail].sum()))
        growth, reference = is_unbounded.astype(int), mixture.rough()
        pairs = np.add.outer(growth, growth) if with_cov else 2 * growth
        nodes, weights, second = [], [], np.zeros(pairs.shape)
        for own_log_s, own_weights, share in parts:
            found, unit = self._at(own_log_s, max(int(total * share), ROUGH), with_cov), math.exp(-own_log_s)
            weights.append(np.exp(own_weights + found.estimate.log_probability - reference))
            second += weights[-1][pairs] * unit**2 * (found.variance if found.cov is None else found.cov)
            nodes.append((found.mean * unit, found.mean_error * unit, found.estimate))
        means, errors, estimates = zip(*nodes, strict=True)
        mass = sum(weight[0] for weight in weights)
        by_order = np.array(weights) / mass
        mean = np.sum(by_order[:, growth] * means, axis=0)
        second /= mass
        for weight, apart in zip(by_order, means - mean, strict=True):
            second += weight[pairs] * (np.outer(apart, apart) if with_cov else apart**2)
        noise = np.array([estimate.standard_error for estimate in estimates])
        error = np.linalg.norm(
            by_order[:, growth] * np.hypot(errors, noise[:, None] * (means - mean)), axis=0
        )
        error = np.hypot(error, unsettled * np.sum(by_order[:, growth] * np.abs(means - mean), axis=0))
        second = np.where(exists[pairs], self.stretch**2 * second, np.nan)
        variance = np.where(exists[2 * growth], second.diagonal() if with_cov else second, np.inf)
        if with_cov:
            np.fill_diagonal(second, variance)
        estimate = Estimate(
            min(reference + math.log(mass), 0.0),
            math.hypot(*by_order[:, 0] * noise, unsettled),
            samples=mixture.spent + sum(each.samples for each in estimates),
            message=max(
                (
                    each.message
                    for each, weight in zip(estimates, by_order, strict=True)
                    if weight[0] > _NOTABLE
                ),
                default="",
            ),
        )
        mean, error = np.where(
            exists[growth], [self.centre + self.stretch * mean, self.stretch * error], np.nan
        )
        return BoxMoments(mean, variance, error, second if with_cov else None, estimate)

    def draws(self, size: int, rng: np.random.Generator, exact: bool) -> Array:
        """Each takes s from a node, then z given s, and then s given z, which frees it from the nodes."""
        mixture = self._mixture(0)
        if exact:
            return self.centre + self.stretch * self._accepted(size, mixture.rough(), rng)
        mixture.settle([0])
        (log_s, log_weights, logs), draws = mixture.terms(), np.empty((size, len(self.centre)))
        nodes = rng.choice(len(logs), size, p=softmax(log_weights + logs))
        for node in np.unique(nodes):
            s = math.exp(max(log_s[node], LEAST_LOG_S))
            z = region_of(self.question.given(s)).draws(int(np.sum(nodes == node)), rng, False)
            draws[nodes == node] = self.centre + self.stretch * z / self._s_given(z, s, rng)[:, None]
        return draws

    def _range(self, z: Array) -> tuple[Array, Array]:
        """For each row, the least and the greatest s at which z/s is within the limits other than 0."""
        question = self.question
        values = z if question.constraints is None else z @ question.constraints.T
        low, high = np.zeros(len(z)), np.full(len(z), np.inf)
        for sign, limits in ((-1, question.lower), (1, question.upper)):
            above, below = (np.isfinite(limits) & (side * limits > 0) for side in (sign, -sign))
            low = np.maximum(low, (values[:, above] / limits[above]).max(axis=1, initial=0))
            high = np.minimum(high, (values[:, below] / limits[below]).min(axis=1, initial=np.inf))
        return low, high

    def _s_given(self, z: Array, s: float, rng: np.random.Generator) -> Array:
        """From the χ law within that range, by whichever of its tails keeps the digits."""
        (low, high), half, u = self._range(z), self.df / 2, rng.random(len(z))
        ends = half * np.clip([low, high], 0, 1e150) ** 2
        under, over = gammainc(half, ends), gammaincc(half, ends)
        by_under = gammaincinv(half, under[0] + u * (under[1] - under[0]))
        by_over = gammainccinv(half, over[0] + u * (over[1] - over[0]))
        drawn = np.sqrt(np.where(under[0] < 0.5, by_under, by_over) / half)
        return np.where((low < drawn) & (drawn < high), drawn, s)

    def _accepted(self, size: int, log_rate: float, rng: np.random.Generator) -> Array:
        """Draws of z/s that heed only the equalities, and fall within the other limits."""
        question, is_free, count = self.question, np.isnan(self.pins), len(self.centre) + len(self.pins)
        if size and not math.log(size * count / _MOST_EXACT_WORK) < log_rate:
            raise too_few_accepted(log_rate, size)
        free = region_of(
            replace(question, lower=np.where(is_free, -np.inf, 0), upper=np.where(is_free, np.inf, 0))
        )
        draws, done, A = np.empty((size, len(self.centre))), 0, question.constraints
        while done < size:
            batch = math.ceil(min(1.2 * (size - done) / math.exp(log_rate) + 16, _AT_ONCE / count))
            s = np.sqrt(np.maximum(rng.chisquare(self.df, batch), 1e-300) / self.df)
            tried = free.draws(batch, rng, True) / s[:, None]
            values = tried if A is None else tried @ A.T
            is_inside = (~is_free | ((values >= question.lower) & (values <= question.upper))).all(axis=1)
            kept = tried[is_inside][: size - done]
            draws[done : done + len(kept)], done = kept, done + len(kept)
        return draws
