"""Particles that sweep a field, twisted by Gaussian sites (Lindsten, Helske & Vihola 2018).

Each variable is drawn given the earlier ones from N(c, (Q + diag τ)⁻¹), with its own site swapped for its
limits. The estimate is unbiased for any centre c and any τ: they decide only the variance.
"""

from typing import NamedTuple

import numpy as np

from gpexp.checks import Array, Indices
from gpexp.numerics import sobol
from gpexp.orthant.compiled import steps
from gpexp.orthant.fields.compiled.sweep import sweep
from gpexp.orthant.fields.factor import Factor
from gpexp.orthant.forms.limits import Limits

_COORDINATES = 4096  # of the Sobol points; later variables take them again, under scrambles of their own
_SINGLE_ROUNDING = 6e-9  # in log P, for each variable and each conditional standard deviation of its pull
_LEAST_FOR_SINGLE = 2**13  # a smaller cost would not repay compiling


class Run(NamedTuple):
    """Of filters that ran side by side."""

    log_probability: Array
    unevenness: Array
    log_weights: Array  # a row a filter
    paths: Array
    ancestors: np.ndarray


def draw_table(limits: Limits, centre: Array, offset: Array, drift: Array, scale: Array) -> Array:
    """For `steps.advance`, to draw v − centre from N(offset + drift·m, scale²) within the limits."""
    table = np.zeros((len(centre), steps.SQUARE + 1))
    table[:, steps.LOW] = (limits.lower - centre - offset) / scale
    table[:, steps.HIGH] = (limits.upper - centre - offset) / scale
    table[:, steps.WIDTH], table[:, steps.SHIFT] = limits.width / scale, drift / scale
    table[:, steps.OFFSET], table[:, steps.DRIFT], table[:, steps.SPREAD] = offset, drift, scale
    return table


class Twisted:
    """Everything is in standard units and in the order of sampling."""

    def __init__(self, prior: Factor, limits: Limits, centre: Array, precision: Array) -> None:
        self.factor, self.limits, self.centre = Factor(prior.banded, precision), limits, centre
        self.banded, self.fronts = prior.banded, prior.banded.fronts
        slope, pivots = prior.banded.matrix @ centre, self.factor.pivots
        if not (own := pivots**2 - precision).min() > 0:
            raise FloatingPointError("the sites are too strong for double precision")
        scale = own**-0.5  # the conditional standard deviation, without the variable's own site
        self.table = table = draw_table(limits, centre, -slope / own, -pivots / own, scale)
        table[:, steps.LINEAR], table[:, steps.SQUARE] = slope * pivots / own, precision / own / 2
        self.cost = len(centre) * (1 + self.fronts.width / 200)  # of a particle, in draws of one variable
        self.log_constant = float(np.sum(slope * (slope / own - centre) / 2 + np.log(prior.pivots * scale)))
        self.magnitude = float(np.abs(centre) @ (abs(prior.banded.matrix) @ np.abs(centre)))
        self.directions = sobol.directions(min(len(centre), _COORDINATES))

        # Rounding moves each conditional mean a little, in a way that may be the same at every site.
        lengths = np.concatenate(
            [np.einsum("ij,ij->i", block.panel, block.panel) for block in self.factor.blocks]
        )
        lengths = np.sqrt(np.maximum(lengths - pivots**2, 0))
        self.single_error = _SINGLE_ROUNDING * float(lengths @ (pivots * scale))
        self.panels = self.factor.panels

    @property
    def is_single(self) -> bool:
        return self.panels.dtype == np.float32

    def allow(self, error: float) -> None:
        """Sweep in single precision from now on, if that costs no more than this in log P."""
        if self.cost < _LEAST_FOR_SINGLE or not self.single_error < error:
            self.panels = self.factor.panels
        elif not self.is_single:
            self.panels = self.factor.panels.astype(np.float32)
            self.panels[np.abs(self.panels) < 1e-20] = 0  # subnormal products are slow

    def run(self, particles: int, rng: np.random.Generator, filters: int = 1, *, paths: bool = False) -> Run:
        fronts, count, kind = self.fronts, particles * filters, self.panels.dtype
        keys = rng.integers(2**32, size=(fronts.size, sobol.KEYS + 1), dtype=np.uint32)
        log_weights, totals = np.zeros(count), np.zeros((filters, 2))
        drawn = np.empty((fronts.size * paths, count), kind)
        ancestors = np.empty((len(fronts.counts) * paths, count), np.uint32)
        pattern = self.panels, fronts.counts, fronts.all_kept
        front, pulls = (
            np.empty((fronts.widest + fronts.step, count), kind),
            np.empty((fronts.step, count), kind),
        )
        work, words = np.empty((steps.SCRATCH_ROWS + 1, count)), np.empty((2, count), np.uint32)
        room = front, pulls, np.empty(fronts.step * fronts.widest, kind), work, words
        sweep(*pattern, self.table, self.directions, keys, log_weights, totals, drawn, ancestors, *room)
        logs, unevenness = totals.T
        return Run(logs + self.log_constant, unevenness, log_weights.reshape(filters, -1), drawn, ancestors)

    def traced(self, run: Run, chosen: Indices) -> Array:
        """The whole paths of those final particles, a column each, about the centre."""
        paths = np.empty((self.fronts.size, len(chosen)))
        for block, parents in zip(self.factor.blocks[::-1], run.ancestors[::-1], strict=True):
            chosen = parents[chosen]
            paths[block.own] = run.paths[block.own].take(chosen, 1)
        return paths
