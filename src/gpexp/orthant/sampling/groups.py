"""Independent groups of samples: their sizes, and the estimate and the error bar that they give together."""

import math
from collections.abc import Iterable

import numpy as np
from scipy.special import stdtrit

from gpexp import progress
from gpexp.checks import Array
from gpexp.orthant.compiled import sobol
from gpexp.orthant.estimate import Estimate

GROUPS = 16
_LARGEST_TRUSTED_ERROR = 0.15
_FEWEST_EFFECTIVE = 200
_HOPELESS = 100.0  # in log P


def most_points(held: int, dimension: int) -> int:
    """The largest power of two of Sobol points that fits in `held` numbers."""
    return min(sobol.MOST_POINTS, 1 << (held // dimension).bit_length() - 1)


def group_sizes(samples: int, largest: int, count: int = GROUPS) -> Iterable[int]:
    """At least `count` nearly equal shares, none above `largest`. Going through them shows progress."""
    count = min(max(count, math.ceil(samples / largest)), samples)
    return progress.steps(f"{samples:,} samples", [(samples + index) // count for index in range(count)])


def joined(rows: list[tuple[float, float, float]]) -> tuple[float, float]:
    """A group's log estimate and unevenness, from those of its batches and their shares of the particles."""
    if len(rows) == 1:
        return rows[0][:2]
    logs, unevenness, shares = np.array(rows).T
    if not math.isfinite(top := logs.max()):
        return float(top), math.inf
    ratios = np.exp(logs - top)
    mean = shares @ ratios
    return float(top + math.log(mean)), float((shares * ratios**2) @ (1 + unevenness) / mean**2 - 1)


def summary(groups: Array, samples: int, hidden_error: float) -> Estimate:
    logs, unevenness = groups.T
    if not np.isfinite(logs).all() or logs.max() - np.median(logs) > _HOPELESS:
        return Estimate.failed("independent groups of samples disagree beyond all use", samples=samples)
    log_probability, error = pool(logs)
    doubt = ""
    if error > _LARGEST_TRUSTED_ERROR or samples / (1 + unevenness.mean()) < _FEWEST_EFFECTIVE:
        doubt = "a few samples carry most of the weight, so the error may be far larger than reported"
    return Estimate(log_probability, math.hypot(error, hidden_error), samples=samples, message=doubt)


def pool(logs: Array) -> tuple[float, float]:
    """The log of the mean of independent unbiased estimates, and its standard error.

    The error is widened by Student's t, so that two of them cover as often as they would for a normal.
    """
    ratios, error = np.exp(logs - logs.max()), math.inf
    if len(logs) > 1:
        widening = stdtrit(len(logs) - 1, 0.97725) / 2
        error = float(widening * ratios.std(ddof=1) / ratios.mean() / math.sqrt(len(logs)))
    return min(float(logs.max()) + math.log(ratios.mean()), 0.0), error
