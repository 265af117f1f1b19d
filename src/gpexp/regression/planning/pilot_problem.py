"""A pilot and what is asked of it, checked once."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import softmax

from gpexp import checks
from gpexp.checks import Array
from gpexp.distributions import Empirical, Normal
from gpexp.input_names import PointSet, names_along, row_order
from gpexp.kernels.standard import Stationary, named_kernel
from gpexp.progress import steps
from gpexp.regression.labels import description
from gpexp.regression.own_laws import Smoothed
from gpexp.regression.planning import pilot
from gpexp.regression.planning.forecast import Forecast, forecast
from gpexp.regression.planning.pilot import ParameterDraws
from gpexp.regression.problem import RegressionProblem
from gpexp.streams import pilot_stream

LEAST_PILOT_ROWS, MOST_PILOT_ROWS, MOST_PILOT_COLUMNS = 5, 1000, 20  # to fit at all, and soon


@dataclass(frozen=True)
class PilotProblem:
    X: Array
    y: Array
    noise_variance: float | None  # if it is known
    kernels: list[str]
    bases: list[RegressionProblem]  # one for each of those, with its parameters still to be fitted
    seed: int

    @classmethod
    def of(
        cls, X: Any, y: Any, inputs: Any, training_inputs: Any, noise_variance: Any, kernels: Any, seed: Any
    ) -> "PilotProblem":
        design, y = _check_pilot(X, y)
        X, names = design.rows, _check_kernels(kernels)
        inputs = Normal(X.mean(axis=0), np.atleast_2d(np.cov(X.T))) if inputs is None else inputs
        bases = [
            _at_new_points(
                RegressionProblem.of(named_kernel(name), 1, None, inputs, training_inputs, X=design)
            )
            for name in names
        ]
        if noise_variance is not None:
            if not 0 <= (noise_variance := float(checks.real("noise_variance", noise_variance))) < np.inf:
                raise ValueError(f"noise_variance must be finite and at least 0, not {noise_variance:g}")
            if noise_variance == 0:
                X, y = _without_repeats(X, y)
        return cls(X, y, noise_variance, names, bases, checks.whole("seed", seed, least=0))

    @property
    def rows(self) -> int:
        return len(self.y)

    def fit(self) -> tuple[list[ParameterDraws], Array]:
        """Each kernel's posterior, and their weights."""
        fits = []
        for base in steps("fitting", self.bases):
            assert isinstance(base.shape, Stationary)
            fits.append(
                pilot.fit(base.shape, self.X, self.y, pilot_stream(seed=self.seed), self.noise_variance)
            )
        return fits, softmax([fit.log_evidence for fit in fits])

    def forecast(self, place: int, fit: ParameterDraws) -> Forecast:
        return forecast(self.bases[place], fit, self.rows, noise_variance=self.noise_variance, seed=self.seed)

    def description(self) -> dict[str, Any]:
        laws = {key: text for key, text in description(self.bases[0]).items() if key.endswith("inputs")}
        return {"pilot_rows": self.rows, "seed": self.seed, **laws}


def _at_new_points(problem: RegressionProblem) -> RegressionProblem:
    """A forecast is for held-out rows, so a list that serves for training and test alike is only a sample."""
    if problem.is_shifted or not isinstance(problem.inputs, Empirical):
        return problem
    law = Smoothed(problem.inputs)
    return replace(problem, inputs=law, sampling=replace(problem.sampling, marginal=law))


def _check_pilot(X: ArrayLike, y: ArrayLike) -> tuple[PointSet, Array]:
    """With y in the order of the rows of X, if both have an index."""
    design, order = PointSet.of("X", X), row_order({"X": names_along(X, 0), "y": names_along(y, 0)})
    X, y = design.rows, checks.points("y", y)
    if y.shape != (len(X), 1):
        raise ValueError(f"y must have one value for each of the {len(X)} rows of X; it has shape {y.shape}")
    if not LEAST_PILOT_ROWS <= len(X) <= MOST_PILOT_ROWS or X.shape[1] > MOST_PILOT_COLUMNS:
        raise ValueError(
            f"a pilot may have {LEAST_PILOT_ROWS} to {MOST_PILOT_ROWS:,} rows and up to {MOST_PILOT_COLUMNS} "
            f"inputs, but X has {len(X):,} rows of {X.shape[1]}"
        )
    if not np.ptp(y):
        raise ValueError("y is the same in every row of the pilot, so no kernel can be fitted")
    if not np.ptp(X, axis=0).all():
        raise ValueError(
            f"column {np.ptp(X, axis=0).argmin()} of X (from 0) is the same in every row; leave it out"
        )
    return design, y[order, 0]


def _check_kernels(kernels: Any) -> list[str]:
    names = list(
        dict.fromkeys(kernels if np.iterable(kernels) and not isinstance(kernels, str) else [kernels])
    )
    if not all(isinstance(name, str) for name in names):
        raise TypeError(f"kernels must be names, such as 'rbf' or 'matern3/2', not {kernels!r}")
    if not names:
        raise ValueError("kernels is empty")
    if odd := [name for name in names if not isinstance(named_kernel(name), Stationary)]:
        raise ValueError(f"only kernels that depend on distance alone are fitted to a pilot, not {odd[0]}")
    return names


def _without_repeats(X: Array, y: Array) -> tuple[Array, Array]:
    """Without noise a repeated row says nothing, and would pass for evidence of a tiny variance."""
    _, firsts, ids = np.unique(X, axis=0, return_index=True, return_inverse=True)
    twins = firsts[ids.ravel()]
    if (differs := np.abs(y - y[twins]) > 1e-9 * y.std()).any():
        row = differs.argmax()
        raise ValueError(
            f"noise_variance is 0, but rows {twins[row]} and {row} (from 0) have the same inputs and "
            "different responses; leave noise_variance out to have it fitted"
        )
    if len(firsts) < LEAST_PILOT_ROWS:
        raise ValueError(f"a pilot without noise needs {LEAST_PILOT_ROWS} different rows, not {len(firsts)}")
    return X[np.sort(firsts)], y[np.sort(firsts)]
