"""The public answers from pilot data: the curve to expect, and the size at which it meets a target."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from numpy.typing import ArrayLike

from gpexp import checks
from gpexp.checks import Array, Indices
from gpexp.kernels.standard import SMOOTHNESSES
from gpexp.progress import showing, steps
from gpexp.regression.api import _check_sizes
from gpexp.regression.labels import labelled, with_input_names
from gpexp.regression.planning import crossing
from gpexp.regression.planning.forecast import HORIZON, MOST_SIMULATED, Forecast
from gpexp.regression.planning.pilot_problem import PilotProblem
from gpexp.regression.planning.sample_sizes import MOST_MISMATCHED, joined
from gpexp.regression.planning.simulation import mismatched_errors

_SHARES = (0.5, 0.025, 0.975)
_SIZES = ("estimate", "interval_low", "interval_high")
_LEAST_WEIGHT = 1e-3  # a kernel with less changes no quantile
_CHECKED_REACH = 10  # forecasts are benchmarked up to this many times the pilot's rows


def learning_curve_from_pilot(
    X: ArrayLike,
    y: ArrayLike,
    sizes: ArrayLike,
    *,
    inputs: Any = None,
    training_inputs: Any = None,
    noise_variance: float | None = None,
    kernels: Sequence[str] = SMOOTHNESSES,
    seed: int = 0,
    progress: bool = False,
) -> xr.Dataset:
    """The held-out error to expect of a GP that is fitted to more rows like those of a pilot.

    Parameters
    ----------
    X : (m, D) array or data frame
        The pilot's inputs: 5 to 1000 rows, and up to 20 columns. Named columns are matched by name with the
        other arguments.
    y : (m,) array or Series
        Its responses. If both have an index, they are matched to the rows of X by it.
    sizes : int or sequence of int
        The numbers of training rows, counting the pilot's: up to 1000 times m.
    inputs : Normal, Uniform, law of scipy.stats, sampler, (k, D) array or data frame, optional
        The law of the test inputs. Rows, such as those of X, are taken as a sample of it, and the error is
        that at new points like them. By default, the normal law with the mean and covariance of X. Only
        beside other `training_inputs` does a list mean those very points.
    training_inputs : what `inputs` takes, Autoregressive or LatinHypercube, optional
        Where training sets come from. By default they are independent draws from `inputs`.
    noise_variance : float, optional
        The variance of the noise in y, if it is known: 0 for a deterministic simulator. By default it is
        fitted, and then takes in any detail of the function that is too fine for the pilot to resolve.
    kernels : str or sequence of str
        The smoothnesses to fit: "rbf", a Matérn kernel such as "matern3/2", or "bessel<r>" for ν = r − ½.
    seed : int
        Fixes the random numbers, and so the answer.
    progress : bool
        Show a progress bar with the time left, on standard error.

    Returns
    -------
    xarray.Dataset
        Medians, each with a 95% band from `<name>_low` to `<name>_high`. The band carries the uncertainty of
        the noise, the lengthscales and the smoothness, and an allowance for data that follows no GP.

        - `test_error`, over `n`: the mean squared error on held-out rows, noise included;
        - `generalization_error`, over `n`: the same without the noise;
        - `noise_variance`: the floor under `test_error`.

        `baseline_error` is the held-out error of always predicting the mean: the variance of y.

    Examples
    --------
    >>> import numpy as np
    >>> import gpexp
    >>> X = np.linspace(0, 3, 30)
    >>> y = np.sin(2 * X) + 0.3 * np.random.default_rng(0).normal(size=30)
    >>> curve = gpexp.learning_curve_from_pilot(X, y, [30, 300], inputs=gpexp.Uniform(0, 3), kernels="rbf")
    >>> at_300 = curve.sel(n=300)
    >>> bool(at_300.test_error_low < 0.3**2 < at_300.test_error_high)
    True
    """
    problem = PilotProblem.of(X, y, inputs, training_inputs, noise_variance, kernels, seed)
    sizes = _within_horizon(sizes, problem.rows)
    with showing(progress):
        fits, weights = problem.fit()
        likely = np.flatnonzero(weights > _LEAST_WEIGHT).tolist()
        forecasts = [problem.forecast(k, fits[k]) for k in steps("forecasting", likely)]
    errors = np.array([each.errors_at(sizes) for each in forecasts])
    noises = np.array([each.noises for each in forecasts])
    draws = {"test_error": errors + noises, "generalization_error": errors, "noise_variance": noises[..., 0]}
    variables: dict[str, Any] = {"n": (("n",), sizes), "baseline_error": ((), problem.y.var(ddof=1))}
    for name, values in draws.items():
        for end, quantile in zip(("", "_low", "_high"), _mixed(values, weights[likely]), strict=True):
            variables[name + end] = ("n",) * quantile.ndim, quantile
    message = _reach_caveat(sizes[-1], problem.rows)
    return labelled(variables, message=message, **problem.description())


def sample_size_from_pilot(
    X: ArrayLike,
    y: ArrayLike,
    target_error: float,
    *,
    includes_noise: bool = False,
    inputs: Any = None,
    training_inputs: Any = None,
    noise_variance: float | None = None,
    kernels: Sequence[str] = SMOOTHNESSES,
    seed: int = 0,
    progress: bool = False,
) -> xr.Dataset:
    """The number of rows at which `learning_curve_from_pilot`, and its band, fall to a target.

    Parameters
    ----------
    X : (m, D) array or data frame
        The pilot's inputs: 5 to 1000 rows, and up to 20 columns. Named columns are matched by name with the
        other arguments.
    y : (m,) array or Series
        Its responses. If both have an index, they are matched to the rows of X by it.
    target_error : float
        A mean squared error, in the units of y squared.
    includes_noise : bool
        By default the target is for the error of the predicted function, without the noise. If true, it is
        for the error on held-out rows, as cross-validation measures it, which never falls below the noise.
    inputs : Normal, Uniform, law of scipy.stats, sampler, (k, D) array or data frame, optional
        The law of the test inputs. Rows, such as those of X, are taken as a sample of it, and the error is
        that at new points like them. By default, the normal law with the mean and covariance of X. Only
        beside other `training_inputs` does a list mean those very points.
    training_inputs : what `inputs` takes, Autoregressive or LatinHypercube, optional
        Where training sets come from. By default they are independent draws from `inputs`.
    noise_variance : float, optional
        The variance of the noise in y, if it is known: 0 for a deterministic simulator. By default it is
        fitted, and then takes in any detail of the function that is too fine for the pilot to resolve.
    kernels : str or sequence of str
        The smoothnesses to fit: "rbf", a Matérn kernel such as "matern3/2", or "bessel<r>" for ν = r − ½.
    seed : int
        Fixes the random numbers, and so the answer.
    progress : bool
        Show a progress bar with the time left, on standard error.

    Returns
    -------
    xarray.Dataset
        `overall_estimate`, `overall_interval_low` and `overall_interval_high` average over the kernels by
        their weights. They count the pilot's rows, and are rounded up to two figures. A size of more than
        1000 times the pilot's is given as infinite: `overall_status` is "out_of_reach" if the estimate is,
        "cannot_tell" if only the upper end is, and else "simulated" or "extrapolated". `overall_message`
        says why. `baseline_error` is the held-out error of always predicting the mean. The other variables
        are over `kernel`:

        - `log_evidence`, and the `weight` that follows from it;
        - the fitted `lengthscale` of each `input` (with its `input_name`, if it has one), `variance` and
          `noise_variance`; and `at_least`, a minimum were those exact, lowered to `interval_low` where doubt
          about them allows fewer;
        - `estimate`, `interval_low`, `interval_high`, `status` and `message`, as above;
        - `error_if`, the error without the noise of that kernel's predictions from `risk_size` points, under
          each `truth`.

    Examples
    --------
    >>> import numpy as np
    >>> import gpexp
    >>> X = np.linspace(0, 3, 30)
    >>> y = np.sin(2 * X) + 0.3 * np.random.default_rng(0).normal(size=30)
    >>> plan = gpexp.sample_size_from_pilot(X, y, 0.005, inputs=gpexp.Uniform(0, 3), kernels="rbf")
    >>> round(plan.overall_estimate.item(), -2)
    100.0
    """
    problem = PilotProblem.of(X, y, inputs, training_inputs, noise_variance, kernels, seed)
    target = checks.positive("target_error", target_error)
    includes_noise = checks.flag("includes_noise", includes_noise)
    with showing(progress):
        fits, weights = problem.fit()
        forecasts = [problem.forecast(k, fits[k]) for k in steps("forecasting", range(len(fits)))]
        each = [_answer(problem, [one], np.ones(1), target, includes_noise) for one in forecasts]
        columns: dict[str, Any] = {name: [answer[name] for answer in each] for name in each[0]}
        centres = [one.centre for one in forecasts]
        fallback = min(_CHECKED_REACH * problem.rows, 500)
        risk_sizes = [int(min(n, MOST_MISMATCHED)) if n < math.inf else fallback for n in columns["estimate"]]
        risks = [
            mismatched_errors(centre, centres, n, seed=problem.seed, effort=4e6)
            for centre, n in zip(centres, risk_sizes, strict=True)
        ]
    known = problem.noise_variance
    noises = [centre.noise_variance if known is None else known for centre in centres]
    columns |= {
        "kernel": problem.kernels,
        "log_evidence": [fit.log_evidence for fit in fits],
        "weight": weights,
        "variance": [centre.kernel.variance for centre in centres],
        "noise_variance": noises,
        "at_least": [
            min(_at_least(one, target - includes_noise * noise), low)
            for one, noise, low in zip(forecasts, noises, columns["interval_low"], strict=True)
        ],
        "risk_size": risk_sizes,
    }
    variables: dict[str, Any] = {name: (("kernel",), values) for name, values in columns.items()} | {
        "lengthscale": (("kernel", "input"), [centre.kernel.lengthscale for centre in centres]),
        "truth": (("truth",), problem.kernels),
        "baseline_error": ((), problem.y.var(ddof=1)),
        "error_if": (("kernel", "truth"), risks),
    }
    overall = _answer(problem, forecasts, weights, target, includes_noise)
    variables |= {f"overall_{name}": ((), value) for name, value in overall.items()}
    results = labelled(
        variables, target_error=target, includes_noise=int(includes_noise), **problem.description()
    )
    return with_input_names(results, centres[0].names)


def _within_horizon(sizes: ArrayLike, rows: int) -> Indices:
    sizes = _check_sizes(sizes, least=1)
    if sizes[-1] > HORIZON * rows:
        raise ValueError(
            f"a pilot of {rows} rows cannot tell what happens at {sizes[-1]:,}; "
            f"ask for at most {HORIZON * rows:,}"
        )
    return sizes


def _mixed(values: Array, weights: Array) -> Array:
    """The median and the 95% interval over the first two axes: kernels, and the draws of each."""
    masses, draws = weights.repeat(values.shape[1]), np.concatenate(list(values))
    return np.quantile(draws, _SHARES, axis=0, weights=masses, method="inverted_cdf")


def _answer(
    problem: PilotProblem, forecasts: list[Forecast], weights: Array, target: float, includes_noise: bool
) -> dict[str, Any]:
    sizes = np.array([each.sizes_for(target, includes_noise=includes_noise) for each in forecasts])
    estimate, low, high = map(_rounded_up, _mixed(sizes, weights))
    answer = dict(zip(_SIZES, (estimate, low, high), strict=True))
    if high < math.inf:
        status = "simulated" if estimate <= MOST_SIMULATED else "extrapolated"
        return answer | {"status": status, "message": _reach_caveat(estimate, problem.rows)}

    chance = weights @ np.isfinite(sizes).mean(axis=1)
    odds = "under 1%" if chance < 0.01 else f"about {chance:.0%}"
    reasons = [f"the chance that {HORIZON * problem.rows:,} rows meet the target is {odds}"]
    noises = np.array([each.noises[:, 0] for each in forecasts])
    _, least, most = _mixed(noises, weights)
    if includes_noise and most >= target:
        span = " to ".join(f"{float(f'{end:.3g}'):,g}" for end in sorted({least, most}))
        reasons.append(f"no held-out error falls below the noise, which is {span}")
    if problem.bases[0].is_shifted:
        reasons.append("the training inputs may not cover the test inputs")
    status = "cannot_tell" if estimate < math.inf else "out_of_reach"
    return answer | {"status": status, "message": joined(*reasons)}


def _rounded_up(size: float) -> float:
    if not 100 < size < math.inf:
        return float(size)
    unit = 10 ** (len(str(int(size))) - 2)
    return float(unit * math.ceil(size / unit))


def _at_least(forecast: Forecast, target: float) -> float:
    """Past the horizon, that is given instead: it is a minimum too."""
    if (relative := target / forecast.centre.kernel.variance) >= 1:
        return 0.0
    try:
        return float(min(crossing.least_size(forecast.centre, relative), round(forecast.sizes[-1])))
    except crossing.OutOfReachError:
        return math.inf


def _reach_caveat(n: float, rows: int) -> str:
    caveat = f"forecasts were tested on real data only up to {_CHECKED_REACH} times a pilot's rows"
    return caveat if n > _CHECKED_REACH * rows else ""
