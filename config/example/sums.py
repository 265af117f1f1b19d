import numpy as np
from scipy import stats


def run(law, n, level, rng):
    """Does Student's interval hold the mean of n numbers?"""
    x = rng.normal(1, 1, n) if law == "normal" else rng.exponential(1, n)
    half = stats.t.ppf((1 + level) / 2, n - 1) * x.std(ddof=1) / np.sqrt(n)
    return {"covered": abs(x.mean() - 1) <= half, "width": 2 * half}
