"""The form of a covariance that is the inverse of a sparse matrix."""

from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import LinearOperator

from gpexp.checks import EPSILON, Array, Indices
from gpexp.orthant.box import MOST_VARIABLES
from gpexp.orthant.chains import probability as recursion
from gpexp.orthant.chains.finding import chain_of_precision
from gpexp.orthant.effort import Effort
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.fields import truncated
from gpexp.orthant.fields.factor import Banded, Factor
from gpexp.orthant.fields.fronts import Fronts
from gpexp.orthant.fields.probability import sampled_probability, tuned
from gpexp.orthant.forms.limits import Limits
from gpexp.orthant.forms.structured import FormMoments, Structured

_MOST_BLUR = 1e-2  # of log |Q|, by the last binary digit of its diagonal
_JITTER = 1e-6  # of the diagonal: what rounding to single precision may have taken off a singular matrix
_FEW = (200, 1000)  # bounds on how many limited variables are left to the dense engine
_MOST_HELD = 2**25  # limited variables × all variables, in that case
_SINGULAR = (
    "Q is singular, or too nearly so for double precision. An intrinsic field, such as a graph's Laplacian "
    "alone, has no distribution: add to its diagonal, or pin a variable by leaving out its row and column"
)


class Field(Structured):
    title = "Precision"

    def __init__(self, matrix: sparse.csr_array) -> None:
        """Of a symmetric matrix with a positive diagonal."""
        self.matrix, size = matrix, matrix.shape[0]
        self.chain = chain_of_precision(matrix)
        if self.chain is None:
            self.scale = self._standardised[1]
            self.few = min(max(size // 10, _FEW[0]), _FEW[1], _MOST_HELD // size)
        else:
            self.scale = self.chain.scale
        self.blur = EPSILON * float(np.sum((self.scale * np.sqrt(matrix.diagonal())) ** 2))
        if not self.blur < _MOST_BLUR:
            raise ValueError(_SINGULAR)

    @cached_property
    def _standardised(self) -> tuple[Factor, Array]:
        """The factor in standard units, and the standard deviations in the user's order."""
        banded = Banded(self.matrix, Fronts(self.matrix))
        banded.rescale(units := banded.diagonal**-0.5)
        with np.errstate(all="ignore"):
            try:
                factor = Factor(banded)
            except FloatingPointError:
                raise ValueError(_why_not_definite(banded)) from None
            sd = np.sqrt(factor.covariances()[0])
        if not np.isfinite(sd).all():
            raise ValueError(_SINGULAR)
        if self.chain is not None:
            sd = self.chain.scale[banded.fronts.order] / units
        factor.rescale(sd)
        return factor, (units * sd)[np.argsort(banded.fronts.order)]

    @property
    def factor(self) -> Factor:
        return self._standardised[0]

    @property
    def order(self) -> Indices:
        return self.factor.banded.fronts.order

    @property
    def _is_dense(self) -> bool:
        """So full that the dense engine, which is free to choose its order, does better."""
        return len(self.scale) <= min(MOST_VARIABLES, 4 * self.factor.banded.fronts.width)

    def root(self) -> LinearOperator:
        factor, order, places = self.factor, self.order, np.argsort(self.order)

        def times(z: Array) -> Array:
            return (factor.colour(np.array(z, dtype=float, order="C"))[places].T * self.scale).T

        def transposed(y: Array) -> Array:
            ordered = np.ascontiguousarray(y[order], dtype=float)
            np.multiply(ordered.T, self.scale[order], out=ordered.T)
            return factor.colour_transposed(ordered)

        return LinearOperator(self.matrix.shape, times, transposed, times, float, transposed)

    def pinned(self, places: Indices, values: Array) -> tuple[Array, "Field"]:
        free = np.setdiff1d(np.arange(len(self.scale)), places)
        rows = self.matrix[free]
        rest = Field(rows[:, free])
        root = rest.root()
        return -(root @ (root.T @ (rows[:, places] @ values))), rest

    def probability(
        self, limits: Limits, effort: Effort, rng: np.random.Generator, *, complement: bool
    ) -> Estimate | None:
        if self.chain is not None:
            solve = recursion.outside if complement else recursion.inside
            chain = replace(self.chain, scale=np.ones(len(limits)))
            if (exact := solve(chain, limits.lower, limits.upper, limits.width)) is not None:
                return exact
        return None if self._is_dense else super().probability(limits, effort, rng, complement=complement)

    def inside(self, limits: Limits, effort: Effort, rng: np.random.Generator) -> Estimate:
        plan = tuned(self.factor, limits.select(self.order), effort.samples, rng)
        return sampled_probability(plan, effort, rng, self.blur)

    def moments(
        self, limits: Limits, samples: int | None, rng: np.random.Generator, *, with_cov: bool
    ) -> FormMoments | None:
        if self._is_dense:
            return None
        found = truncated.moments(self.factor, limits.select(self.order), samples, rng, with_cov)
        places = np.argsort(self.order)
        cov = None if found.cov is None else found.cov[np.ix_(places, places)]
        estimate = found.estimate
        if self.chain is not None:
            exact = self.probability(limits, Effort(estimate.samples), rng, complement=False) or estimate
            estimate = replace(exact, samples=estimate.samples)
        return FormMoments(
            found.mean[places], found.variance[places], found.mean_error[places], cov, estimate
        )

    def draws(self, limits: Limits, size: int, rng: np.random.Generator, *, exact: bool) -> Array | None:
        if exact or self._is_dense:
            return None
        return truncated.draws(self.factor, limits.select(self.order), size, rng)


def _why_not_definite(banded: Banded) -> str:
    try:
        Factor(banded, _JITTER)
    except FloatingPointError:
        return "Q is not positive definite: it has a negative eigenvalue, by more than rounding explains"
    return _SINGULAR
