"""The likeliest path of a chain within its limits: a string pulled taut between them."""

import numpy as np

from gpexp.checks import Array
from gpexp.orthant.compiled.jit import compiled


@compiled
def likeliest_path(link: Array, innovation: Array, lower: Array, upper: Array, work: Array) -> None:
    """Fills the first two of the four rows of `work`: the path, and each step's surprise over its variance.

    `link`, `innovation` and the rows have one more entry than the limits, for an independent variable at 0.

    Between two points where the string touches a limit, it would like to follow the chain's mean given both.
    By the maximum principle it also touches where that mean is farthest outside, measured against any
    positive harmonic function of the chain. One that is least in the middle tends to halve the stretch, so
    the time is N log N at most, in practice.
    """
    path, pull, variance, nearness = work[0], work[1], work[2], work[3]
    size = len(lower)
    ends, depth, start = np.empty(size + 1, np.int64), 0, -1
    ends[0] = size
    while depth >= 0:
        stop = ends[depth]
        mean, spread = path[start], 0.0
        for i in range(start + 1, stop + 1):
            mean, spread = link[i] * mean, link[i] * link[i] * spread + innovation[i]
            variance[i] = spread
            if i < stop:
                path[i] = mean
        pull[stop] = (path[stop] - mean) / spread
        middle = (start + stop) // 2
        nearness[middle] = 1.0
        for i in range(middle + 1, stop):
            nearness[i] = max(nearness[i - 1] * link[i], 1e-100)
        worst, touch = 0.0, -1
        for i in range(stop - 1, start, -1):
            if i < middle:
                nearness[i] = max(nearness[i + 1] * link[i + 1], 1e-100)
            pull[i] = link[i + 1] * pull[i + 1]
            path[i] += variance[i] * pull[i]
            excess = max(lower[i] - path[i], path[i] - upper[i]) * nearness[i] / (1 + nearness[i] ** 2)
            if excess > worst:
                worst, touch = excess, i
        if touch < 0:
            start, depth = stop, depth - 1
        else:
            path[touch] = min(max(path[touch], lower[touch]), upper[touch])
            depth += 1
            ends[depth] = touch
