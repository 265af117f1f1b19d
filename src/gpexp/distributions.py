"""Laws of the inputs, and ways of drawing a training set from one."""

from __future__ import annotations

import math
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr, ndtri

from gpexp import checks
from gpexp.checks import Array, Indices
from gpexp.input_names import Names, PointSet, agreed_names, names_along, positions
from gpexp.streams import design_stream, hypercube_stream


class Law(ABC):
    """`dimension` is None where single numbers describe it, so that it suits any number of inputs."""

    dimension: int | None
    names: Names = None
    has_scores = True  # whether it can `transform` them, and not only `_draw`

    @abstractmethod
    def transform(self, z: Array) -> Array:
        """Rows that are N(0, I) become rows that follow this law."""

    def _draw(self, n: int, dimension: int, rng: np.random.Generator) -> Array:
        """Independent points. The first m of them are the same for every n ≥ m."""
        return self.transform(rng.standard_normal((n, dimension)))

    def _arguments(self) -> dict[str, Array]:
        """Those that build it again. Each has an entry for each input along all its axes."""
        raise NotImplementedError

    def _ordered_as(self, names: Names) -> Law:
        """With its inputs in an order from `agreed_names`."""
        if isinstance(order := positions(self.names, names), slice):
            return self
        return self._built({name: _taken(array, order) for name, array in self._arguments().items()}, names)

    @classmethod
    def _built(cls, arguments: dict[str, Array], names: Names) -> Law:
        law = cls(**arguments)
        law.names = names
        return law

    def _read(self, **arguments: ArrayLike) -> list[Array]:
        """The arguments as arrays in one order. Also sets `dimension` and `names`."""
        arrays, labels = {}, {}
        for name, values in arguments.items():
            arrays[name], labels[name] = _per_input(name, values, most_axes=2 if name == "cov" else 1)
        self.names = agreed_names({name: labels[name] for name in arrays if arrays[name].ndim})
        self.dimension = agreed_dimension({name: len(array) for name, array in arrays.items() if array.ndim})
        return [_taken(arrays[name], positions(labels[name], self.names)) for name in arrays]

    def __repr__(self) -> str:
        listed = ", ".join(f"{name}={array.tolist()}" for name, array in self._arguments().items())
        return f"{type(self).__name__}({listed})"


def _per_input(name: str, values: ArrayLike, most_axes: int) -> tuple[Array, Names]:
    array = checks.real_array(name, values)
    if array.ndim > most_axes or array.size == 0:
        raise ValueError(f"{name} must be a number or have one entry for each input; it has {array.shape}")
    rows = names_along(values, 0)
    if array.ndim < 2:
        return array, rows
    if array.shape[0] != array.shape[1]:
        raise ValueError(f"{name} must be square; it has shape {array.shape}")
    names = agreed_names({f"the columns of {name}": names_along(values, 1), "its rows": rows})
    return array[positions(rows, names)], names or rows


def _taken(array: Array, order: Indices | slice) -> Array:
    """Read-only, and in that order along every axis."""
    if array.ndim and not isinstance(order, slice):
        array = array[np.ix_(*[order] * array.ndim)]
    array.flags.writeable = False
    return array


def agreed_dimension(claims: dict[str, Any]) -> int | None:
    """The one number of inputs that all these arguments imply, if any implies one."""
    known = {name: count for name, count in claims.items() if count is not None}
    if len(set(known.values())) > 1:
        listed = ", ".join(f"{count} by {name}" for name, count in known.items())
        raise ValueError(f"the number of inputs is {listed}")
    return next(iter(known.values()), None)


class Normal(Law):
    """Inputs that follow a normal law.

    Parameters
    ----------
    mean : float, or sequence of D floats
        One mean for all inputs, or one for each.
    cov : float, sequence of D floats, or (D, D) array
        One variance for all inputs, a variance for each, or their covariance matrix, which may be singular.

    Notes
    -----
    A Series or a data frame is matched by name with the other argument, and with the inputs of the problem.
    Where single numbers describe the law, it suits any number of inputs.

    Examples
    --------
    >>> import gpexp
    >>> inputs = gpexp.Normal([20, 5], [[9, 2], [2, 1]])
    >>> errors = gpexp.bayes_errors(gpexp.RBF(3), [[20, 5]], noise_variance=0.1, inputs=inputs)
    >>> round(errors.generalization_error.item(), 3)
    0.512
    """

    def __init__(self, mean: ArrayLike = 0.0, cov: ArrayLike = 1.0) -> None:
        self.mean, self.cov = self._read(mean=mean, cov=cov)
        variances = self.cov.diagonal() if self.cov.ndim == 2 else self.cov
        if (variances < 0).any():
            raise ValueError(f"cov has a negative variance, {variances.min():g}")
        self._deviations, self._mixing = np.sqrt(variances), None
        if self.cov.ndim == 2 and (self.cov != np.diag(variances)).any():
            self._mixing = _correlation_root(self.cov, self._deviations)

    def transform(self, z: Array) -> Array:
        """Turn standard normal draws into draws from this law.

        Parameters
        ----------
        z : (n, D) array
            Rows that follow N(0, I).

        Returns
        -------
        (n, D) array
            Rows that follow this law.

        Examples
        --------
        >>> import numpy as np
        >>> import gpexp
        >>> gpexp.Normal(10, [1, 4]).transform(np.ones((1, 2)))
        array([[11., 12.]])
        """
        return self.mean + self._deviations * (z if self._mixing is None else z @ self._mixing)

    def _arguments(self) -> dict[str, Array]:
        return {"mean": self.mean, "cov": self.cov}


def _correlation_root(cov: Array, deviations: Array) -> Array:
    """The symmetric root of the correlations. Judging those makes the checks independent of the units."""
    units = np.where(deviations > 0, deviations, 1e-100)
    correlation = cov / np.outer(units, units)
    if not np.allclose(correlation, correlation.T, rtol=0, atol=1e-8):
        raise ValueError("cov must be symmetric")
    values, vectors = np.linalg.eigh(correlation)
    if values[0] < -1e-8:
        raise ValueError(
            f"cov is not positive semi-definite: its correlations have eigenvalue {values[0]:.3g}"
        )
    values[values < len(cov) * checks.EPSILON * values[-1]] = 0
    return vectors * np.sqrt(values) @ vectors.T


class Uniform(Law):
    """Inputs spread evenly over a box.

    Parameters
    ----------
    low, high : float, or sequence of D floats
        The limits: one for all inputs, or one for each. A Series is matched by name with the other limit,
        and with the inputs of the problem.

    Examples
    --------
    >>> import gpexp
    >>> inputs = gpexp.Uniform([0, 0], [1, 4])
    >>> errors = gpexp.bayes_errors(gpexp.RBF(), [[0.5, 2]], noise_variance=0.1, inputs=inputs)
    >>> round(errors.generalization_error.item(), 3)
    0.63
    """

    def __init__(self, low: ArrayLike, high: ArrayLike) -> None:
        self.low, self.high = self._read(low=low, high=high)
        if (self.low >= self.high).any():
            raise ValueError(
                f"low must be below high, but they are {self.low.tolist()} and {self.high.tolist()}"
            )

    def transform(self, z: Array) -> Array:
        """Turn standard normal draws into draws from this law.

        Parameters
        ----------
        z : (n, D) array
            Rows that follow N(0, I).

        Returns
        -------
        (n, D) array
            Rows that follow this law.

        Examples
        --------
        >>> import numpy as np
        >>> import gpexp
        >>> gpexp.Uniform(0, [1, 4]).transform(np.zeros((1, 2)))
        array([[0.5, 2. ]])
        """
        return self.low + (self.high - self.low) * ndtr(z)

    def _arguments(self) -> dict[str, Array]:
        return {"low": self.low, "high": self.high}


class Empirical(Law):
    """The user's own points, each as likely as any other."""

    def __init__(self, rows: Array, names: Names = None) -> None:
        self.rows, self.names, self.dimension = rows, names, rows.shape[1]

    def _ordered_as(self, names: Names) -> Law:
        return Empirical(PointSet(self.rows, self.names).ordered_as(names), names)

    def transform(self, z: Array) -> Array:
        return self.rows[self.chosen_by(z)]

    def chosen_by(self, z: Array) -> Indices:
        """The row for each row of normal scores."""
        return np.minimum(ndtr(z[:, 0]) * len(self.rows), len(self.rows) - 1).astype(np.int64)

    def __repr__(self) -> str:
        return f"{len(self.rows)} points"


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """Independent training inputs, each with the law `marginal`: by default, that of the test inputs."""

    marginal: Any = None

    def normal_scores(self, n: int, *, seed: int, dimension: int, draw: int) -> Array:
        """n rows that are each N(0, I). The first m of them are the same for every n ≥ m."""
        return design_stream(seed=seed, dimension=dimension, draw=draw).standard_normal((n, dimension))


@dataclass(frozen=True)
class Autoregressive(Sampling):
    """Training inputs that drift, so that each lies near the one before; for `training_inputs`.

    Their normal scores form a stationary AR(1) sequence.

    Parameters
    ----------
    correlation : float
        Between the normal scores of neighbours in the sequence. It lies strictly between −1 and 1.
    marginal : Normal, Uniform, univariate law of scipy.stats or (m, D) array, optional
        The law of each single input. By default, that of the test inputs.

    Examples
    --------
    Inputs that drift slowly teach less than independent ones:

    >>> import gpexp
    >>> for training in (None, gpexp.Autoregressive(0.95)):
    ...     curve = gpexp.learning_curve(gpexp.RBF(), 20, noise_variance=0.1, training_inputs=training)
    ...     print(f"{curve.generalization_error.sel(n=20).mean():.2f}")
    0.04
    0.22
    """

    correlation: float

    def __post_init__(self) -> None:
        if not -1 < checks.real("correlation", self.correlation) < 1:
            raise ValueError(f"correlation must lie between -1 and 1, not {self.correlation}")

    def normal_scores(self, n: int, *, seed: int, dimension: int, draw: int) -> Array:
        """One training set, before it is brought to the marginal law.

        Parameters
        ----------
        n : int
            The number of rows.
        seed, dimension, draw : int
            As in `learning_curve`. Together they fix the random stream.

        Returns
        -------
        (n, dimension) array
            Each row follows N(0, I).

        Examples
        --------
        >>> import numpy as np
        >>> import gpexp
        >>> z = gpexp.Autoregressive(0.8).normal_scores(10_000, seed=0, dimension=1, draw=0)[:, 0]
        >>> print(f"{np.corrcoef(z[1:], z[:-1])[0, 1]:.1f}")
        0.8
        """
        from scipy.signal import lfilter  # slow to import, and needed nowhere else

        shocks = super().normal_scores(n, seed=seed, dimension=dimension, draw=draw)
        shocks[1:] *= math.sqrt(1 - self.correlation**2)
        return lfilter([1], [1, -self.correlation], shocks, axis=0)


@dataclass(frozen=True)
class LatinHypercube(Sampling):
    """Training inputs with one point in each of n equally likely slices of every axis; for `training_inputs`.

    Every size gets a design of its own, so a curve may list at most 300 sizes.

    Parameters
    ----------
    marginal : Normal, Uniform, univariate law of scipy.stats or (m, D) array, optional
        The law of each single input. By default, that of the test inputs.

    Examples
    --------
    Inputs that are spread out teach more than independent ones:

    >>> import gpexp
    >>> for training in (None, gpexp.LatinHypercube()):
    ...     curve = gpexp.learning_curve(gpexp.RBF(), 5, noise_variance=0.1, training_inputs=training)
    ...     print(f"{curve.generalization_error.sel(n=5).mean():.2f}")
    0.17
    0.11
    """

    def normal_scores(self, n: int, *, seed: int, dimension: int, draw: int) -> Array:
        """One training set, before it is brought to the marginal law.

        Parameters
        ----------
        n : int
            The number of rows.
        seed, dimension, draw : int
            As in `learning_curve`. Together they fix the random stream.

        Returns
        -------
        (n, dimension) array
            Each row follows N(0, I).

        Examples
        --------
        >>> import numpy as np
        >>> import gpexp
        >>> z = gpexp.LatinHypercube().normal_scores(10, seed=0, dimension=2, draw=0)
        >>> np.sum(z > 0, axis=0)
        array([5, 5])
        """
        rng = hypercube_stream(seed=seed, dimension=dimension, draw=draw, n=n)
        slices = rng.permuted(np.tile(np.arange(n), (dimension, 1)), axis=1).T
        return ndtri(np.clip((slices + rng.random((n, dimension))) / n, 1e-16, 1 - 1e-16))


def sampling_of(marginal: Any, autocorrelation: float | None, latin_hypercube: bool) -> Sampling:
    """From the options of the command, or the keys of a config."""
    if autocorrelation is None:
        return (LatinHypercube if latin_hypercube else Sampling)(marginal=marginal)
    if latin_hypercube:
        raise ValueError("training inputs cannot be both autoregressive and a Latin hypercube")
    return Autoregressive(autocorrelation, marginal=marginal)
