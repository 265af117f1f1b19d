"""The public function for a kernel's eigenvalues."""

from __future__ import annotations

from typing import Any

import xarray as xr

from gpexp.regression.labels import description, labelled
from gpexp.regression.problem import ANY_NOISE, RegressionProblem
from gpexp.regression.spectra.listing import listing


def spectrum(kernel: Any, *, inputs: Any = None, dimension: int | None = None) -> xr.Dataset:
    """The eigenvalues of a kernel under a law of the inputs, from which the bounds are made.

    They solve ∫ k(x, y) φ(y) p(y) dy = λ φ(x), and add up to the kernel's mean variance.

    Parameters
    ----------
    kernel : Kernel, scikit-learn kernel or function
        Any that `bayes_errors` takes. White noise in it is left out.
    inputs : Normal, Uniform, law of scipy.stats, sampler, (m, D) array or data frame, optional
        The law p, as `bayes_errors` takes it. By default, N(0, I), or all the rows of a `Gram` matrix.
    dimension : int, optional
        The number of inputs, where no other argument implies it. By default, 1.

    Returns
    -------
    xarray.Dataset
        Over `level`, from the largest eigenvalue down:

        - `eigenvalue`, and `eigenvalue_error`: an estimate of its absolute numerical error;
        - `multiplicity`: how many eigenfunctions have it. Where eigenvalues crowd or are extrapolated, one
          level stands for a range of them, and this need not be a whole number.

        `unlisted_trace` is the sum of those that are too small to list.

    Examples
    --------
    >>> import gpexp
    >>> leading = gpexp.spectrum(gpexp.RBF(), dimension=2).head(level=3)
    >>> leading.eigenvalue.values.round(3), leading.multiplicity.values
    (array([0.382, 0.146, 0.056]), array([1., 2., 3.]))
    """
    problem = RegressionProblem.of(kernel, ANY_NOISE, dimension, inputs)
    found, scale = listing(problem.shape, problem.weight), problem.kernel.variance
    variables: dict[str, Any] = {
        "eigenvalue": (("level",), scale * found.eigenvalue),
        "multiplicity": (("level",), found.multiplicity),
        "eigenvalue_error": (("level",), scale * found.eigenvalue_error),
        "unlisted_trace": ((), scale * found.unlisted_trace),
    }
    attributes = {key: value for key, value in description(problem).items() if key != "noise_variance"}
    return labelled(variables, **attributes)
