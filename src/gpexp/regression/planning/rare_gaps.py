"""A control variate for training sets that are drawn from a pool of points.

With little noise, nearly every such design has a tiny error, and the mean belongs to the rare ones that
never draw some point. A simulation would miss those, and be sure of itself. But the chance of a gap is
known: that none of the k places nearest to a test point is drawn in n tries is (1 − their mass)ⁿ.
"""

from functools import cached_property

import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist

from gpexp.checks import Array, Indices
from gpexp.distributions import Empirical, Sampling
from gpexp.regression.errors.posterior import NestedPosterior
from gpexp.regression.nodes import nodes_of
from gpexp.regression.planning.simulation import judging_nodes
from gpexp.regression.problem import RegressionProblem

_MOST_PLACES = 256  # with more, a sample of them stands for all
_MOST_OWN_PLACES, _NEIGHBOURS = 4096, 8  # where the places are the test points too, narrow gaps will do
_NEGLIGIBLE = 0.01  # as a share of the target


class RareGaps:
    """Its tables have a row for each test point, and a column for each place, from the nearest."""

    def __init__(self, problem: RegressionProblem, places: Array, ids: Indices) -> None:
        self._problem, self._ids = problem, Empirical(ids[:, None].astype(float))
        self._places, self._counts = problem.frame.inward(places), np.bincount(ids)
        self._is_large = len(places) > _MOST_PLACES
        self._nodes = nodes_of(problem.weight, _MOST_OWN_PLACES if self._is_large else _MOST_PLACES)
        self._expected: dict[tuple[int, ...], Array] = {}

    @classmethod
    def of(cls, problem: RegressionProblem) -> "RareGaps | None":
        law = problem.sampling.marginal
        if type(problem.sampling) is not Sampling or not isinstance(law, Empirical):
            return None
        places, ids = np.unique(law.rows, axis=0, return_inverse=True)
        most = _MOST_PLACES if problem.is_shifted else _MOST_OWN_PLACES
        return cls(problem, places, ids.ravel()) if len(places) <= most else None

    @cached_property
    def _order(self) -> Indices:
        if self._is_large:
            return KDTree(self._places).query(self._nodes.points, _NEIGHBOURS)[1]
        return cdist(self._nodes.points, self._places).argsort(axis=1, kind="stable")

    @cached_property
    def _costs(self) -> Array:
        """What the error at a test point gains by losing a place, once the nearer ones are lost."""
        shape, noise = self._problem.shape, self._problem.noise
        if not self._is_large:
            gains = [
                NestedPosterior(shape, self._places[order[::-1]], noise).variance_gains(point[None])
                for point, order in zip(self._nodes.points, self._order, strict=True)
            ]
            return np.vstack(gains)[:, ::-1]
        # A test point is its own nearest place. Given all other places, the covariance at some of them is the
        # inverse of their block RᵀR of the precision, so the first row of R⁻¹ serves each number of them.
        whitener = NestedPosterior(shape, self._places, noise).whitener
        costs = np.array(
            [np.linalg.inv(np.linalg.qr(whitener[:, order], "r"))[0] ** 2 for order in self._order]
        )
        costs[:, 0] = np.maximum(costs[:, 0] - noise, 0) ** 2 / costs[:, 0]
        return costs

    def correction(self, sizes: Indices, target: float, *, seed: int, draw: int) -> Array:
        """The mean cost of gaps, less that of those in this design. So its own mean is 0."""
        if self._is_large and sizes[-1] < len(
            self._places
        ):  # gaps are then common, and wider than the tables
            return np.zeros(len(sizes))
        key, masses = tuple(sizes), self._nodes.masses
        if key not in self._expected:
            beyond = 1 - self._counts[self._order].cumsum(axis=1) / self._counts.sum()
            self._expected[key] = beyond.ravel() ** sizes[:, None] @ (masses[:, None] * self._costs).ravel()
        expected = self._expected[key]
        if expected[0] < _NEGLIGIBLE * target:
            return np.zeros(len(sizes))
        n, dimension = int(sizes[-1]), self._problem.dimension
        scores = self._problem.sampling.normal_scores(n, seed=seed, dimension=dimension, draw=draw)
        drawn, first_rows = np.unique(self._ids.transform(scores).astype(int), return_index=True)
        first = np.full(len(self._places), n)
        first[drawn] = first_rows
        closed_by = np.minimum.accumulate(first[self._order], axis=1).ravel()
        if self._is_large:
            # Only gaps at the test points on which this design was judged have entered its error.
            judged = judging_nodes(self._problem, seed=seed, draw=draw)
            masses = np.zeros(len(masses))
            masses[KDTree(self._nodes.points).query(judged.points)[1]] = judged.masses
        return expected - (closed_by >= sizes[:, None]) @ (masses[:, None] * self._costs).ravel()
