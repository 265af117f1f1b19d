"""The learning curves that a pilot makes likely, for one smoothness.

Each posterior draw of the parameters gets its curve from the continuous approximations. A simulation at the
posterior median corrects their scale of n. Real data follows no such model exactly, so each curve is then
varied in its level, and in the pace at which it falls beyond the pilot.
"""

import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import ndtri
from scipy.stats import qmc

from gpexp.checks import Array, Indices
from gpexp.distributions import Empirical
from gpexp.progress import steps
from gpexp.regression.bounds.approximations import continuous_sizes
from gpexp.regression.planning.pilot import ParameterDraws
from gpexp.regression.planning.rare_gaps import RareGaps
from gpexp.regression.planning.simulation import sampled_errors
from gpexp.regression.problem import RegressionProblem
from gpexp.regression.spectra.spectrum import rough_spectrum
from gpexp.streams import pilot_stream

HORIZON = 1000  # a pilot is not asked about more than this many times its own rows
MOST_SIMULATED = 1024  # points; each draw costs their number cubed
_RUNGS = {(1, 2, 4, 8, 16, 32): 64, (64, 128): 16, (256, 512): 3, (MOST_SIMULATED,): 1}  # sizes: draws
_DRAWS, _VARIANTS = 64, 16  # of the parameters, and of the simulation's error for each
_MOST_ROUGH_POINTS = 2048  # of a list of inputs, since each draw needs a spectrum on them
_LEAST_ERROR = 1e-12  # relative to the kernel's variance; less is lost in rounding
# Standard deviations of logarithms, chosen on the tuning sets of benchmarks/pilots.py.
_LEVEL_SPREAD, _PACE_SPREAD = 0.1, 0.8


@dataclass(frozen=True)
class Forecast:
    """Equally likely curves, one a row, in the units of y squared. None of them rises."""

    centre: RegressionProblem  # with the posterior medians
    sizes: Array  # from 1 to the horizon
    errors: Array  # without the noise
    noises: Array  # a column

    def errors_at(self, sizes: Indices) -> Array:
        x = np.log(self.sizes)
        return np.exp([np.interp(np.log(sizes), x, row) for row in np.log(self.errors)])

    def sizes_for(self, target: float, *, includes_noise: bool) -> Array:
        """Where each curve meets the target; infinite if it does not within the horizon."""
        goals = np.log(np.maximum(target - includes_noise * self.noises[:, 0], 1e-300))
        x = np.log(self.sizes)
        rows = zip(goals, np.log(self.errors), strict=True)
        return np.ceil(np.exp([np.interp(-goal, -row, x, right=np.inf) for goal, row in rows]))


def forecast(
    base: RegressionProblem, fit: ParameterDraws, rows: int, *, noise_variance: float | None, seed: int
) -> Forecast:
    centre = _with(base, *(np.median(part, axis=0) for part in fit[:3]))
    sizes, inputs, rng = np.geomspace(1, HORIZON * rows, 160), base.inputs, pilot_stream(seed=seed)
    if isinstance(inputs, Empirical) and len(inputs.rows) > _MOST_ROUGH_POINTS:
        inputs = Empirical(rng.choice(inputs.rows, _MOST_ROUGH_POINTS, replace=False))
    worth = _log_worth(centre, _approximate(replace(centre, inputs=inputs)), sizes, seed)
    draws = [_with(replace(base, inputs=inputs), *(part[k] for part in fit[:3])) for k in range(_DRAWS)]
    logs = [np.interp(worth, *_approximate(draw)) for draw in steps("likely kernels", draws)]
    noises = fit.noise_variances[:_DRAWS, None]
    errors = np.exp(logs) * fit.variances[:_DRAWS, None]
    # Each lengthscale has to be learnt too, and costs what a coefficient of a linear model does.
    errors += (errors + noises) * base.dimension / (sizes + base.dimension)
    floor = _LEAST_ERROR * centre.kernel.variance
    errors, noises = np.tile(errors, (_VARIANTS, 1)), np.tile(noises, (_VARIANTS, 1))

    level, pace = ndtri(qmc.LatinHypercube(2, rng=rng).random(len(errors))).T[:, :, None]
    # The posterior allows for the sampling error of a mean square only as far as residuals are normal.
    level = np.exp(level * math.sqrt(_LEVEL_SPREAD**2 + max(fit.kurtosis - 3, 0) / rows))
    # The more of the pilot's error a curve expects to go away, the more it rests on the model.
    start = errors[:, [np.searchsorted(sizes, rows)]]
    pace = np.exp(_PACE_SPREAD * pace * start / (start + noises))
    errors = level * np.maximum(errors * np.minimum(errors / start, 1) ** (pace - 1), floor)
    noises = noises * level if noise_variance is None else np.full_like(noises, noise_variance)
    return Forecast(centre, sizes, errors, noises)


def _with(problem: RegressionProblem, lengthscales: Array, variance: Any, noise: Any) -> RegressionProblem:
    kernel = replace(problem.kernel, lengthscale=lengthscales, variance=variance)  # type: ignore[type-var]
    return replace(problem, kernel=kernel, noise_variance=float(noise))


def _approximate(problem: RegressionProblem) -> tuple[Array, Array]:
    """log n, and the log of the relative error there: midway between the two continuous approximations."""
    levels, noise = rough_spectrum(problem.shape, problem.weight), problem.noise
    t = np.geomspace(0.01 / (1 + noise), 1e7 / noise, 64)
    errors = np.maximum(levels.error(t), _LEAST_ERROR)
    return np.log(continuous_sizes(levels, noise, t)).mean(axis=0), np.log(errors)


def _log_worth(centre: RegressionProblem, approximate: tuple[Array, Array], sizes: Array, seed: int) -> Array:
    """For each size, the log of the n at which the approximations give the error that is simulated there."""
    gaps, means = RareGaps.of(centre), []
    for rung, count in steps("simulating", _RUNGS.items()):
        at = np.array(rung)
        errors = np.array([sampled_errors(centre, at, seed=seed, draw=draw) for draw in range(count)])
        if gaps:
            errors += [gaps.correction(at, 0, seed=seed, draw=draw) for draw in range(count)]
        means.append(errors.mean(axis=0))
    reached = np.log(np.minimum.accumulate(np.maximum(np.concatenate(means), _LEAST_ERROR)))
    x, worth = np.log(np.concatenate(list(_RUNGS))), np.interp(-reached, -approximate[1], approximate[0])
    # Training inputs of another law may be running out of things to teach.
    slope = np.clip((worth[-1] - worth[-3]) / (x[-1] - x[-3]), 0, 1) if centre.is_shifted else 1
    return np.interp(np.log(sizes), x, worth) + slope * np.maximum(np.log(sizes) - x[-1], 0)
