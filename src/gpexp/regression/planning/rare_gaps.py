"""A control variate for training sets that are drawn from a few points.

With little noise, nearly every such design has a tiny error, and the mean belongs to the rare ones that
never draw some point. A simulation would miss those, and be sure of itself. But the chance of a gap is
known: that none of the k places nearest to a test point is drawn in n tries is (1 − their mass)ⁿ.
"""

import numpy as np
from scipy.spatial.distance import cdist

from gpexp.checks import Array, Indices
from gpexp.distributions import Empirical, Sampling
from gpexp.regression.errors.posterior import NestedPosterior
from gpexp.regression.problem import RegressionProblem
from gpexp.regression.weights import nodes_of

_MOST_PLACES = 256
_NEGLIGIBLE = 0.01  # as a share of the target


class RareGaps:
    """Its tables have a row for each test point, and a column for each place, from the nearest."""

    def __init__(self, problem: RegressionProblem, places: Array, ids: Indices) -> None:
        self._problem, self._ids = problem, Empirical(ids[:, None].astype(float))
        places, (points, masses) = problem.frame.inward(places), nodes_of(problem.weight, _MOST_PLACES)
        self._order = cdist(points, places).argsort(axis=1, kind="stable")
        self._beyond = 1 - np.bincount(ids)[self._order].cumsum(axis=1) / len(ids)
        # What the error gains by losing a place, once the nearer ones are lost.
        gains = [
            NestedPosterior(problem.shape, places[order[::-1]], problem.noise).variance_gains(point[None])
            for point, order in zip(points, self._order, strict=True)
        ]
        self._costs = (masses[:, None] * np.vstack(gains)[:, ::-1]).ravel()
        self._expected: dict[tuple[int, ...], Array] = {}

    @classmethod
    def of(cls, problem: RegressionProblem) -> "RareGaps | None":
        law = problem.sampling.marginal
        if type(problem.sampling) is not Sampling or not isinstance(law, Empirical):
            return None
        places, ids = np.unique(law.rows, axis=0, return_inverse=True)
        return cls(problem, places, ids.ravel()) if len(places) <= _MOST_PLACES else None

    def correction(self, sizes: Indices, target: float, *, seed: int, draw: int) -> Array:
        """The mean cost of gaps, less that of those in this design. So its own mean is 0."""
        key = tuple(sizes)
        if key not in self._expected:
            self._expected[key] = self._beyond.ravel() ** sizes[:, None] @ self._costs
        expected = self._expected[key]
        if expected[0] < _NEGLIGIBLE * target:
            return np.zeros(len(sizes))
        n, dimension = int(sizes[-1]), self._problem.dimension
        scores = self._problem.sampling.normal_scores(n, seed=seed, dimension=dimension, draw=draw)
        drawn, first_rows = np.unique(self._ids.transform(scores).astype(int), return_index=True)
        first = np.full(self._order.shape[1], n)
        first[drawn] = first_rows
        closed_by = np.minimum.accumulate(first[self._order], axis=1).ravel()
        return expected - (closed_by >= sizes[:, None]) @ self._costs
