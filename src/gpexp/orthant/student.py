"""Student's t as a mixture of normal boxes, over the χ variable s by which the normal is divided.

The mixture is a trapezoid rule in log s, centred on its integrand's peak: in the tails that lies at small s.
Each node is an ordinary normal problem, and gets samples in proportion to what it contributes.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache

import numpy as np
from scipy.special import logsumexp

from gpexp.checks import Array
from gpexp.orthant.box import MOST_VARIABLES
from gpexp.orthant.complement import DEFAULT_RTOL
from gpexp.orthant.effort import Effort
from gpexp.orthant.estimate import Estimate, flip
from gpexp.orthant.gradients.gradient import added, scaled
from gpexp.orthant.question import Question

Solver = Callable[
    [Question, Effort, bool], Estimate
]  # of a normal question; the flag asks for the complement

_ROUGH = 1024  # samples at a node that is only being looked at
_FIRST_TOTAL = 2**17
_LEAST_LOG_S = -600.0
_STRETCH = 2.0  # nodes, over which the spacing grows e-fold toward small s
_DEPTH_SAMPLED, _DEPTH_EXACT = 15.0, 24.0  # below the highest node, where the rule ends
_MOST_NODES_SAMPLED, _MOST_NODES_EXACT = 150, 1500
_NEAR_ONE = math.log(0.9)
_NOTABLE = 0.03  # a node's share of the total


def student(question: Question, solve: Solver, effort: Effort, complement: bool, is_auto: bool) -> Estimate:
    mixture = _Mixture(question, solve, complement)
    if is_auto and mixture.rough() > _NEAR_ONE:  # the other side keeps more digits
        other = _Mixture(question, solve, not complement)
        other.spent += mixture.spent
        aim = effort.or_until(DEFAULT_RTOL) if complement else effort
        return flip(other.refined(replace(aim, flipped=bool(aim.rtol))))
    return mixture.refined(effort)


class _Mixture:
    def __init__(self, question: Question, solve: Solver, complement: bool) -> None:
        self.question, self.solve, self.complement, self.spent = question, solve, complement, 0
        self.nodes: dict[float, Estimate] = {}
        self.centre, self.scale, self.step = *self._peak(), 1.0
        self._lay_nodes()

    def rough(self) -> float:
        return float(logsumexp(self._terms()))

    def refined(self, effort: Effort) -> Estimate:
        size, aim = len(self.question.lower), effort.or_until(DEFAULT_RTOL).rtol
        least = 2**20 if size <= MOST_VARIABLES else 2**18 if effort.rtol else 2**14
        budget = effort.samples or max(2 ** (31 - size.bit_length()), least)
        total = min(_FIRST_TOTAL, budget) if aim else budget
        while True:
            if (log_total := self.rough()) == -math.inf:
                return replace(self.nodes[0], samples=self.spent)
            for place, share in zip(sorted(self.nodes), np.exp(self._terms() - log_total), strict=True):
                node, wanted = self.nodes[place], int(total * share)
                lacks_gradient = effort.gradient and node.gradient is None and share > 1e-12
                if lacks_gradient or wanted > 1.5 * (node.samples or math.inf):
                    self.nodes[place] = self._normal(float(self._log_s(place)), wanted, effort.gradient)
            estimate, unsettled = self._estimate(effort.gradient)
            is_sampled = any(node.samples for node in self.nodes.values())
            noise = np.nan_to_num(estimate.standard_error, nan=1e-4)
            is_settled = unsettled <= 3 * noise + 1e-7
            if not is_settled and len(self.nodes) < (
                _MOST_NODES_SAMPLED if is_sampled else _MOST_NODES_EXACT
            ):
                self._halve(total, effort.gradient)
                continue
            rule_error = unsettled / 4 if is_settled else unsettled  # at a jump, halving gains little
            estimate = replace(estimate, standard_error=math.hypot(estimate.standard_error, rule_error))
            error = (flip(estimate) if effort.flipped else estimate).standard_error
            if not (is_sampled and aim and error > aim and self.spent + 2 * total <= budget):
                return estimate
            total = min(int(total * min(2.5 * (error / aim) ** 2, 32)), budget - self.spent)

    def _normal(self, log_s: float, samples: int = 0, gradient: bool = False) -> Estimate:
        s = math.exp(max(log_s, _LEAST_LOG_S))
        effort = Effort(max(samples, _ROUGH), gradient=gradient)
        estimate = self.solve(self.question.given(s), effort, self.complement)
        self.spent += estimate.samples
        if (found := estimate.gradient) is None:
            return estimate
        own = replace(scaled(found, s), cov=found.cov)  # the limits and the mean are multiplied by s
        return replace(estimate, gradient=own)

    def _log_density(self, log_s: Array | float) -> Array:
        half = self.question.df / 2
        stirling = math.log(half / (2 * math.pi)) / 2 - 1 / (12 * half)
        constant = math.log(2) + (stirling if half > 1e4 else half * (math.log(half) - 1) - math.lgamma(half))
        return constant + half * (2 * log_s - np.expm1(2 * np.minimum(log_s, 300)))

    def _peak(self) -> tuple[float, float]:
        """Where the integrand peaks in log s, and its width there. One limit alone gives a first guess."""

        @cache
        def height(log_s: float) -> float:
            return float(self._log_density(log_s) + _found(self._normal(log_s)))

        df, (lower, upper, _) = self.question.df, self.question.given(1.0, noncentrality=False).standard
        beyond = np.maximum(lower, -upper).max(initial=-math.inf)
        distance = min(max(-beyond if self.complement else beyond, 0), 1e150)
        place, step = -math.log1p(distance**2 / df) / 2, min(1 / math.sqrt(2 * df), 1)
        if height(place) == -math.inf:  # a singular Gaussian may reach the box only for some s
            tried = (place + sign * step * 0.3 * 1.25**k for k in range(22) for sign in (-1, 1))
            place = next((other for other in tried if other < 8 and height(other) > -math.inf), place)
        for moves in range(60):
            left, middle, right = height(place - step), height(place), height(place + step)
            if max(left, right) > middle + 0.2:
                place, step = place + (step if right > left else -step), step * (1.5 if moves else 1)
            elif middle - min(left, right) > 3 and middle - max(left, right) > 0.1:  # not a mere cliff
                step /= 2
            else:
                break
        return place, step / math.sqrt(min(max(0.5, 2 * (middle - min(left, right))), 6))

    def _log_s(self, place: Array | float) -> Array:
        return self.centre + self.scale * (place - _STRETCH * np.expm1(-place / _STRETCH)) / 2

    def _log_weight(self, place: Array | float) -> Array:
        slope = self.scale * (1 + np.exp(-place / _STRETCH)) / 2
        return np.log(self.step * slope) + self._log_density(self._log_s(place))

    def _lay_nodes(self) -> None:
        """Outward from the peak, until the rest cannot count."""
        top, depth = -math.inf, _DEPTH_EXACT
        # With a noncentrality the outside can be rare between two peaks, so only the weight bounds it.
        has_two_peaks = self.complement and bool(self.question.noncentrality.any())
        for direction in (1, -1):
            for place in range(min(direction, 0), _MOST_NODES_EXACT * direction, direction):
                self.nodes[place] = node = self._normal(float(self._log_s(place)))
                weight, depth = float(self._log_weight(place)), _DEPTH_SAMPLED if node.samples else depth
                top = max(top, weight + _found(node))
                bound = weight if has_two_peaks and self._log_s(place) > -40 else weight + _found(node)
                if (bound <= top - depth and (abs(place) > 1 or top == -math.inf)) or place < -60:
                    break

    def _halve(self, total: int, gradient: bool) -> None:
        places, shares = sorted(self.nodes), np.exp(self._terms() - self.rough())
        self.step /= 2
        for place, share in zip(places, np.sqrt(shares[1:] * shares[:-1]), strict=False):
            log_s = float(self._log_s(place + self.step))
            self.nodes[place + self.step] = self._normal(log_s, int(total * share / 2), gradient)

    def _terms(self) -> Array:
        places = sorted(self.nodes)
        return self._log_weight(np.array(places)) + [_found(self.nodes[place]) for place in places]

    def _estimate(self, gradient: bool) -> tuple[Estimate, float]:
        """And how far the rules with half and a quarter of the nodes show it to be from settled."""
        log_total, nodes = self.rough(), [self.nodes[place] for place in sorted(self.nodes)]
        shares = np.exp(self._terms() - log_total)
        counted = [(share, node) for share, node in zip(shares, nodes, strict=True) if share > 1e-12]
        errors = (share * min(node.standard_error, 10) for share, node in counted)
        error = math.hypot(*errors, shares[0], shares[-1])  # the ends stand for what lies beyond them
        beside = np.maximum(np.r_[shares[1:], 0], np.r_[0, shares[:-1]])
        weights = np.where([node.status == "failed" for node in nodes], beside, shares)
        doubts = [node.message for weight, node in zip(weights, nodes, strict=True) if weight > _NOTABLE]
        size = len(self.question.lower)
        terms = [(np.arange(size), scaled(node.gradient, share)) for share, node in counted if node.gradient]
        estimate = replace(
            nodes[shares.argmax()],
            log_probability=min(log_total, 0.0),
            standard_error=error,
            samples=self.spent,
            message=max(doubts, default=""),
            gradient=added(size, terms) if gradient else None,
        )
        quarters = max(abs(4 * shares[first::4].sum() - 1) for first in range(4))
        return estimate, max(abs(2 * shares[::2].sum() - 1), quarters**2 / 2)


def _found(estimate: Estimate) -> float:
    """A run that found nothing adds nothing."""
    return -math.inf if estimate.status == "failed" else estimate.log_probability
