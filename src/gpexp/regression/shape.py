"""A kernel as the numerical code takes it: `variance` times correlations, between checked points."""

from dataclasses import dataclass, replace

import numpy as np

from gpexp.checks import EPSILON, Array
from gpexp.input_names import Names
from gpexp.kernels.algebra import Kernel
from gpexp.kernels.standard import Stationary
from gpexp.regression.weights import Frame

_FLOOR = 1e-44  # added to correlations, since the subnormal numbers that smaller ones lead to slow BLAS


@dataclass(frozen=True, eq=False, repr=False)
class General:
    """One of which only k(X, Y) is known.

    It equals only itself, so that no cached spectrum outlives a change to the user's object.
    """

    source: Kernel
    names: Names
    variance: float  # about the mean over the test inputs
    greatest: float | None  # the largest variance of a test input, relative to that, if it is known
    lengthscale: float = 1.0  # on a line, the width of the narrowest feature
    frame: Frame | None = None  # in standard form, the way back to the user's coordinates
    precision: float = EPSILON  # of its values

    def standard(self, frame: Frame) -> "General":
        """It keeps its `variance`, which only the problem's own kernel is asked for."""
        return replace(self, frame=frame)

    def _outward(self, X: Array) -> Array:
        return X if self.frame is None else self.frame.outward(X)

    def _correlations(self, left: Array, right: Array) -> Array:
        matrix = self.source._between(self._outward(left), self._outward(right), self.names)
        matrix *= 1 / self.variance
        matrix += _FLOOR
        return matrix

    def _relative_variances(self, X: Array) -> Array:
        variances = self.source._diagonal(self._outward(X), self.names) / self.variance
        if not np.isfinite(variances).all():
            raise ValueError(f"the kernel {self!r} has a variance too large for double precision")
        return variances

    def __repr__(self) -> str:
        return repr(self.source)


Shape = Stationary | General


def correlations(shape: Shape, left: Array, right: Array) -> Array:
    """The covariances over `shape.variance`."""
    return shape._correlations(left, right)


def relative_variances(shape: Shape, X: Array) -> Array:
    """The diagonal of those."""
    return shape._relative_variances(X) if isinstance(shape, General) else np.ones(len(X))


def precision_of(shape: Shape) -> float:
    return shape.precision if isinstance(shape, General) else EPSILON


def kernel_of(shape: Shape) -> Kernel:
    """In the user's coordinates, if the shape is a problem's own `kernel`."""
    return shape.source if isinstance(shape, General) else shape
