"""The likeliest path of a chain within its limits: a string pulled taut between them."""

import numpy as np

from gpexp.checks import Array
from gpexp.numerics.jit import compiled


@compiled
def likeliest_path(link: Array, innovation: Array, lower: Array, upper: Array, work: Array) -> None:
    """Fills the first two of the three rows of `work`: the path, and each step's surprise over its variance.

    `link`, `innovation` and the rows have one more entry than the limits, for an independent variable at 0.

    Between two points where the string touches a limit, it would like to follow the chain's mean given both.
    By the maximum principle it also touches where that mean is farthest outside, measured against any
    positive harmonic function of the chain. One that is least at the middle one of the points outside tends
    to halve them, so the time is about N log N.
    """
    path, pull, variance = work[0], work[1], work[2]
    size = len(lower)
    ends, strays = np.empty(size + 1, np.int64), np.empty(size + 1, np.int64)
    ends[0], depth, start = size, 0, -1
    while depth >= 0:
        stop = ends[depth]
        mean, spread = path[start], 0.0
        for i in range(start + 1, stop + 1):
            mean, spread = link[i] * mean, link[i] * link[i] * spread + innovation[i]
            variance[i] = spread
            if i < stop:
                path[i] = mean
        pull[stop] = (path[stop] - mean) / spread
        count = 0
        for i in range(stop - 1, start, -1):
            pull[i] = link[i + 1] * pull[i + 1]
            path[i] += variance[i] * pull[i]
            if path[i] < lower[i] or path[i] > upper[i]:
                strays[count], count = i, count + 1
        if not count:
            start, depth = stop, depth - 1
            continue
        touch = middle = strays[count // 2]
        worst = 0.0
        for direction in (-1, 1):
            i, nearness = middle, 1.0
            while start < i < stop:
                excess = max(lower[i] - path[i], path[i] - upper[i]) * nearness / (1 + nearness * nearness)
                if excess > worst:
                    worst, touch = excess, i
                i, nearness = i + direction, max(nearness * link[max(i, i + direction)], 1e-100)
        path[touch] = min(max(path[touch], lower[touch]), upper[touch])
        depth += 1
        ends[depth] = touch
