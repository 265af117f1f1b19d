"""The kernel of highest evidence, by L-BFGS on an approximation that has exact gradients."""

from typing import Any

import numpy as np
from scipy.optimize import minimize

from gpexp.checks import Array
from gpexp.classification.families import Family, covariance
from gpexp.classification.gaussian import ExpectationPropagation, Laplace
from gpexp.classification.model import Model

MOST_ROWS = 2000
_MOST_STEPS = 200

Approximation = ExpectationPropagation | Laplace


def negative_log_evidence(
    theta: Array, family: Family, approximation: Approximation, X: Array, signs: Array, fit_intercept: bool
) -> tuple[float, Array]:
    """And its gradient."""
    model = Model(covariance(family.kernel(theta), X), signs, fit_intercept)
    fit: Any = approximation.fit(model)
    by_kernel, by_intercept = approximation.sensitivity(model, fit.posterior)
    # The intercept follows the mean of the kernel's diagonal.
    by_kernel.flat[:: len(X) + 1] += by_intercept * model.intercept / (2 * np.sum(model.scale**2))
    return -fit.log_evidence, -family.gradient(theta, X, by_kernel)


def best_parameters(
    family: Family, X: Array, signs: Array, *, fit_intercept: bool, by_laplace: bool
) -> tuple[Array, str]:
    """Its log parameters, and a doubt if the search did not end by itself."""
    if (family.bounds[:, 0] == family.bounds[:, 1]).all():
        return family.bounds[:, 0], ""
    X, signs = searched_rows(X, signs)
    rough: Approximation = Laplace() if by_laplace else ExpectationPropagation(0.1)

    def evidence(theta: Array) -> float:
        return rough.fit(Model(covariance(family.kernel(theta), X), signs, fit_intercept)).log_evidence

    # In these units the curvature is about 1, so that the first step, the gradient itself, is of a sane size.
    unit = np.sqrt(len(X) / 10)
    approximation: Approximation = Laplace() if by_laplace else ExpectationPropagation(1e-3)

    def objective(scaled: Array) -> tuple[float, Array]:
        value, gradient = negative_log_evidence(scaled / unit, family, approximation, X, signs, fit_intercept)
        return value, gradient / unit

    start = max(family.starts, key=evidence)
    options = {"maxiter": _MOST_STEPS, "gtol": 3e-3 / unit, "ftol": 1e-7}
    result = minimize(objective, unit * start, jac=True, bounds=unit * family.bounds, options=options)
    doubt = (
        f"the search for the kernel stopped after {_MOST_STEPS} steps" if result.nit >= _MOST_STEPS else ""
    )
    return result.x / unit, doubt


def searched_rows(X: Array, signs: Array) -> tuple[Array, Array]:
    """All of them, or about MOST_ROWS evenly spaced through each class, of which at least one is kept."""
    if len(X) <= MOST_ROWS:
        return X, signs
    classes = [np.flatnonzero(signs == sign) for sign in (-1, 1)]
    counts = [max(1, len(rows) * MOST_ROWS // len(signs)) for rows in classes]
    rows = np.concatenate(
        [r[np.linspace(0, len(r) - 1, n).astype(int)] for r, n in zip(classes, counts, strict=True)]
    )
    return X[rows], signs[rows]
