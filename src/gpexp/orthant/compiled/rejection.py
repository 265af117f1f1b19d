"""The loops that bound a tilted proposal's weights, and accept or reject its draws."""

import math

import numpy as np

from gpexp.checks import Array
from gpexp.numerics.jit import compiled, dot
from gpexp.numerics.normal import log_mass, moments, quantile
from gpexp.orthant.compiled.steps import HIGH, LOW, OFFSET, SHIFT, WIDTH


@compiled
def _term(step: Array, t: float) -> float:
    """A variable's log weight, when its conditional mean is t of its conditional standard deviations."""
    return log_mass(step[LOW] - t, step[HIGH] - t, step[WIDTH]) + step[OFFSET] * t


@compiled
def term_bounds(steps: Array, can_move: np.ndarray) -> Array:
    """Each term's maximum, by bisection on its slope."""
    bounds = np.empty(len(steps))
    for k in range(len(steps)):
        step, left, right = steps[k], -45.0, 45.0
        for _ in range(100):
            middle = (left + right) / 2
            t = math.sinh(middle)
            rises = moments(step[LOW] - t, step[HIGH] - t, step[WIDTH])[0] + step[OFFSET] > 0
            left, right = (middle, right) if rises else (left, middle)
        bounds[k] = _term(step, math.sinh(right) if can_move[k] else 0.0)
        if step[OFFSET] == 0 and step[WIDTH] == math.inf and can_move[k]:
            bounds[k] = 0  # approached as the limit is left behind
    return bounds


@compiled
def accept(root: Array, steps: Array, bounds: Array, out: Array, tries: int, rng: np.random.Generator) -> int:
    """Fill rows of `out`, and count them. A proposal is dropped as soon as it has fallen too far short."""
    done = 0
    for _ in range(tries):
        innovations, allowed = out[done], rng.standard_exponential()
        for k in range(len(steps)):
            step = steps[k]
            t = step[SHIFT] * dot(root[k, :k], innovations)
            allowed -= bounds[k] - _term(step, t)
            if allowed < 0:
                break
            u = rng.uniform(1e-16, 1)
            innovations[k] = step[OFFSET] + quantile(step[LOW] - t, step[HIGH] - t, step[WIDTH], u)
        done += allowed >= 0
        if done == len(out):
            break
    return done
