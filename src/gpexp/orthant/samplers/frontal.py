"""Particles that sweep a field, twisted by Gaussian sites (Lindsten, Helske & Vihola 2018).

Each variable is drawn given the earlier ones from N(c, (Q + diag τ)⁻¹), with its own site swapped for its
limits. The estimate is unbiased for any centre c and any τ: they decide only the variance.

Resampling leaves the particles of one filter with few different beginnings. So a draw gets a small filter of
its own, and the paths from which means are taken are first moved apart by Gibbs sweeps.
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from gpexp import progress
from gpexp.checks import EPSILON, Array, Indices
from gpexp.covariance.base import MOST_WITH_COV, TOO_STRONG
from gpexp.covariance.frontal import Root, on_pattern
from gpexp.covariance.precision import Precision
from gpexp.numerics import sobol
from gpexp.numerics.resampling import resampled
from gpexp.orthant.box import Limits
from gpexp.orthant.budget import AIM
from gpexp.orthant.compiled import gibbs, steps
from gpexp.orthant.compiled.frontal import sweep
from gpexp.orthant.ep import Propagation, Sites
from gpexp.orthant.estimate import Estimate
from gpexp.orthant.gradient import Gradient, taken
from gpexp.orthant.samplers.base import Block, Particles, Sampler, Want
from gpexp.orthant.samplers.groups import GROUPS, group_sizes, lazily, summary
from gpexp.orthant.samplers.slopes import Conditionals

_COORDINATES = 4096  # of the Sobol points; later variables take them again, under scrambles of their own
_SINGLE_ROUNDING = 6e-9  # in log P, for each variable and each conditional standard deviation of its pull
_LEAST_FOR_SINGLE = 2**13  # a smaller cost would not repay compiling
_ROUGH = 0.02  # the error in log P that single precision may cost where log P is not the aim
_TOLERANCE = 3e-3  # of each of EP's marginals. What it leaves adds up over all of them.
_STRENGTH, _STRONGER, _WEAKER = 0.7, (0.85, 1.0), (0.5, 0.3, 0.15, 0.05)  # the first is most often the best
_EVEN = 0.01  # an unevenness that is not worth improving on
_TUNING_PARTICLES, _LEAST_TUNING_PARTICLES = 128, 32  # fewer than the latter tell nothing
_LARGEST_GROUP, _LARGEST_WITH_PATHS = 2048, 1024  # particles, whose front stays in the cache
_MOST_HELD = 2**24  # variables × particles, of the paths in one run
# Work is counted in draws of one variable, as `Twisted.cost` does. 2²⁷ of them take about a second.
_LEAST_WORK, _MOST_WORK, _MOST_WORK_FOR_RTOL, _MOMENTS_WORK, _DRAWS_WORK = (
    2**27,
    3 * 2**29,
    2**32,
    2**28,
    2**28,
)
_UPDATES = 3  # Gibbs updates of a variable for each draw of it by a particle
_VECTOR = 32  # chains come in multiples of this, which the compiled loops take at once
_PATH_GROUPS = 32  # with fewer, some of many thousand error bars would be far too short
_FRESH_EVERY, _SWEEPS_OF_DRAWS = 3, 9  # sweeps; those that are not fresh reflect
_FILTER = (8, 32, 512)  # particles behind a draw: at least, whatever it costs, and at most


class Run(NamedTuple):
    """Of filters that ran side by side."""

    log_probability: Array
    unevenness: Array
    log_weights: Array  # a row a filter
    paths: Array
    ancestors: np.ndarray


def _draw_table(limits: Limits, centre: Array, offset: Array, drift: Array, scale: Array) -> Array:
    """For `steps.advance`, to draw v − centre from N(offset + drift·m, scale²) within the limits."""
    table = np.zeros((len(centre), steps.SQUARE + 1))
    table[:, steps.LOW] = (limits.lower - centre - offset) / scale
    table[:, steps.HIGH] = (limits.upper - centre - offset) / scale
    table[:, steps.WIDTH], table[:, steps.SHIFT] = limits.width / scale, drift / scale
    table[:, steps.OFFSET], table[:, steps.DRIFT], table[:, steps.SPREAD] = offset, drift, scale
    return table


class Twisted:
    """Everything is in standard units and in the order of sampling."""

    def __init__(self, prior: Root, limits: Limits, centre: Array, precision: Array) -> None:
        self.root, self.limits, self.centre = Root(prior.banded, precision), limits, centre
        self.banded, self.fronts = prior.banded, prior.banded.fronts
        slope, pivots = prior.banded.matrix @ centre, self.root.pivots
        if not (own := pivots**2 - precision).min() > 0:
            raise FloatingPointError(TOO_STRONG)
        scale = own**-0.5  # the conditional standard deviation, without the variable's own site
        self.table = table = _draw_table(limits, centre, -slope / own, -pivots / own, scale)
        table[:, steps.LINEAR], table[:, steps.SQUARE] = slope * pivots / own, precision / own / 2
        self.cost = len(centre) * (1 + self.fronts.width / 200)  # of a particle, in draws of one variable
        self.log_constant = float(np.sum(slope * (slope / own - centre) / 2 + np.log(prior.pivots * scale)))
        self.magnitude = float(np.abs(centre) @ (abs(prior.banded.matrix) @ np.abs(centre)))
        self.directions = sobol.directions(min(len(centre), _COORDINATES))

        # Rounding moves each conditional mean a little, in a way that may be the same at every location.
        lengths = np.concatenate(
            [np.einsum("ij,ij->i", block.panel, block.panel) for block in self.root.blocks]
        )
        lengths = np.sqrt(np.maximum(lengths - pivots**2, 0))
        self.single_error = _SINGLE_ROUNDING * float(lengths @ (pivots * scale))

    def is_single(self, error: float) -> bool:
        """Whether to sweep in single precision, if that may cost so much in log P."""
        return self.cost >= _LEAST_FOR_SINGLE and self.single_error < error

    @cached_property
    def _single_panels(self) -> Array:
        panels = self.root.panels.astype(np.float32)
        panels[np.abs(panels) < 1e-20] = 0  # subnormal products are slow
        return panels

    def run(
        self, particles: int, rng: np.random.Generator, error: float, filters: int = 1, *, paths: bool = False
    ) -> Run:
        panels = self._single_panels if self.is_single(error) else self.root.panels
        fronts, count, kind = self.fronts, particles * filters, panels.dtype
        keys = rng.integers(2**32, size=(fronts.size, sobol.KEYS + 1), dtype=np.uint32)
        log_weights, totals = np.zeros(count), np.zeros((filters, 2))
        drawn = np.empty((fronts.size * paths, count), kind)
        ancestors = np.empty((len(fronts.counts) * paths, count), np.uint32)
        pattern = panels, fronts.counts, fronts.all_kept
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
        for block, parents in zip(self.root.blocks[::-1], run.ancestors[::-1], strict=True):
            chosen = parents[chosen]
            paths[block.own] = run.paths[block.own].take(chosen, 1)
        return paths

    @cached_property
    def _moves(self) -> tuple[Any, ...]:
        matrix, own = self.banded.matrix, self.banded.diagonal
        others = (matrix - sparse.diags_array(own)).tocsr()
        others.eliminate_zeros()
        table = _draw_table(self.limits, self.centre, -(matrix @ self.centre) / own, -1 / own, own**-0.5)
        return others.indptr.astype(np.int64), others.indices.astype(np.int64), others.data, table

    def move(self, paths: Array, turn: int, rng: np.random.Generator) -> None:
        """One Gibbs sweep, in place."""
        keys, work = (
            rng.integers(2**64, size=len(paths), dtype=np.uint64),
            np.zeros((steps.SCRATCH_ROWS + 1, paths.shape[1])),
        )
        gibbs.update(*self._moves, keys, turn % _FRESH_EVERY < _FRESH_EVERY - 1, paths, work)


@dataclass(frozen=True)
class Frontal(Sampler):
    """Its states are whole paths, about the centre and in the order of sampling."""

    covariance: Precision
    proposal: Twisted
    strength: float
    together: float  # the mean correlation among the variables that the limits push
    tolerated: float  # in log P, by single precision

    forgets = True

    @classmethod
    def tuned(
        cls,
        covariance: Precision,
        limits: Limits,
        samples: int | None,
        rng: np.random.Generator,
        spent: int = 0,
    ) -> "Frontal":
        """With EP's sites, weakened as far as tuning runs find best.

        Where limits push the same way, the truth has a heavier tail than EP's Gaussian.
        """
        prior, (sites, centre, together) = covariance.frontal, _fitted(covariance, limits)
        order, tolerated = prior.banded.fronts.order, _ROUGH * sites.converged
        particles = max(_TUNING_PARTICLES, min(2**20 // len(centre), 512))
        particles = 1 << max(min(particles, (samples or 2**30) // 32), 1).bit_length() - 1

        def tried(strength: float) -> Frontal:
            nonlocal spent
            proposal, unevenness = (
                Twisted(prior, limits.select(order), centre, sites.weakened(strength)[order]),
                0.0,
            )
            if particles >= _LEAST_TUNING_PARTICLES:
                spent += particles
                unevenness = max(float(proposal.run(particles, rng, tolerated).unevenness[0]), 0)
            return cls(covariance, proposal, strength, together, tolerated, unevenness=unevenness)

        # A short run misses the tail of the stronger sites' weights, so they must win clearly. That tail is
        # heaviest where the variables that are pushed can all give way together, as with an intercept.
        caution = 1.5 + 4 * together

        def risk(each: Frontal) -> float:
            return each.unevenness * math.exp(caution * each.strength)

        best = tried(_STRENGTH)
        for strengths in (_WEAKER, _STRONGER) if best.unevenness > _EVEN else ():
            for strength in strengths if best.strength == _STRENGTH else ():
                other = tried(strength)
                best = min(best, other, key=risk)
                if risk(other) > (1 + 2 * together) * risk(best):
                    break
        return replace(best, spent=spent)

    @property
    def allowed(self) -> tuple[int, int]:
        cost, needed = self.proposal.cost, self.unevenness * (1 + 4 * self.together) / AIM**2
        default = _in_groups(max(min(_LEAST_WORK / cost, 2**16), 2048, min(needed, _MOST_WORK / cost)))
        return default, self.spent + max(4 * default, _in_groups(min(_MOST_WORK_FOR_RTOL / cost, 2**22)))

    def groups(self, samples: int, rng: np.random.Generator, want: Want) -> Iterator[Iterator[Particles]]:
        if want is Want.PROBABILITY:
            error = min(self.tolerated, 0.1 * math.sqrt(max(self.unevenness, 0.1) / samples))
            return (
                lazily(self._filter, n, error, rng.spawn(1)[0]) for n in group_sizes(samples, _LARGEST_GROUP)
            )
        if want is Want.DRAWS:
            particles = self._behind_a_draw(samples)
            step = max(self._most_with_paths // particles, 2 * _VECTOR)
            starts = progress.steps(f"{samples:,} draws", range(0, samples, step))
            return (
                lazily(self._one_each, min(step, samples - k), particles, rng.spawn(1)[0]) for k in starts
            )
        # Groups count by their estimates of P, unless those are so noisy that a few would carry all. Where
        # all particles of a group would descend from one, it is split into small filters. Their bias falls as
        # the root of the total, and so faster than the error does.
        noise = self.unevenness / min(self._most_with_paths, samples / _PATH_GROUPS)
        small = max(32, 1 << max(math.isqrt(samples).bit_length() - 2, 0)) if noise > 1 / 4 else samples
        sizes = group_sizes(samples, self._most_with_paths, _PATH_GROUPS)
        return (lazily(self._chains, n, max(n // small, 1), noise < 1 / 32, rng.spawn(1)[0]) for n in sizes)

    @property
    def _most_with_paths(self) -> int:
        fitting = 1 << max(_MOST_HELD // len(self.proposal.centre), 1).bit_length() - 1
        return min(max(fitting, _FILTER[1]), _LARGEST_WITH_PATHS)

    def _filter(self, count: int, error: float, rng: np.random.Generator) -> Particles:
        run = self.proposal.run(count, rng, error)
        return Particles(run.log_probability[0], run.unevenness[0], count, detail=(error, True))

    def _paths(
        self, particles: int, filters: int, each: int, rng: np.random.Generator
    ) -> tuple[float, float, Array]:
        """The filters' joint log estimate and unevenness, and so many paths from each."""
        run = self.proposal.run(particles, rng, self.tolerated, filters, paths=True)
        weights = np.exp(run.log_weights - run.log_weights.max(axis=1, keepdims=True))
        chosen = np.concatenate([k * particles + resampled(own, each, rng) for k, own in enumerate(weights)])
        log_estimate = np.logaddexp.reduce(run.log_probability) - math.log(filters)
        return log_estimate, run.unevenness.mean(), self.proposal.traced(run, chosen)

    def _chains(self, count: int, filters: int, is_weighted: bool, rng: np.random.Generator) -> Particles:
        chains = min(_VECTOR * math.ceil(2 * count / (1 + self.unevenness) / _VECTOR), count)
        log_estimate, unevenness, paths = self._paths(
            count // filters, filters, math.ceil(chains / filters), rng
        )
        weights, log_total = (
            np.full(paths.shape[1], 1 / paths.shape[1]),
            math.log(count) + (log_estimate if is_weighted else 0),
        )
        return Particles(
            log_estimate, unevenness, count, paths, weights, log_total, (self.tolerated, is_weighted), rng
        )

    def _behind_a_draw(self, draws: int) -> int:
        """Gibbs sweeps mend a small filter's bias only as far as its neighbours let a variable move.

        So a filter gets at least as many particles as a variable's variance is times that given the others.
        """
        stiffness = float(np.median(self.proposal.banded.diagonal))
        affordable = max(_DRAWS_WORK / (draws * self.proposal.cost), _FILTER[1], stiffness)
        wanted = min(max(128 * self.unevenness, _FILTER[0]), affordable, _FILTER[2], self._most_with_paths)
        return 1 << int(wanted).bit_length() - 1

    def _one_each(self, count: int, particles: int, rng: np.random.Generator) -> Particles:
        at_once = self._most_with_paths // particles
        parts = [self._paths(particles, min(at_once, count - k), 1, rng)[2] for k in range(0, count, at_once)]
        return Particles(math.nan, 0.0, count, np.hstack(parts))

    def summary(self, groups: Array, details: list[Any], samples: int) -> Estimate:
        proposal, (error, is_weighted) = self.proposal, details[0]
        rounding = self.covariance.blur + 1e-9 * proposal.fronts.size + 4 * EPSILON * proposal.magnitude
        rounding += proposal.single_error * proposal.is_single(error)
        unseen = 1.5 / samples  # a limit that no particle came near
        estimate = replace(summary(groups, samples, math.hypot(rounding, unseen), stretches=4), method="smc")
        if is_weighted or estimate.status == "failed" or not estimate.message:
            return estimate
        doubt = f"log_probability is rough (± {estimate.standard_error:.1g} or more); see box_probability"
        return replace(estimate, message=doubt)

    def allowed_for_moments(self, with_cov: bool) -> tuple[int, int]:
        cost = self.proposal.cost + with_cov * len(self.proposal.centre) ** 2 / 200
        total = 2 ** int(math.log2(min(max(_MOMENTS_WORK / cost, 2048), 2**18)))
        return total, total

    def blocks(self, particles: Particles, whole: bool) -> Iterator[Block]:
        """The paths after each Gibbs sweep but the first few."""
        paths, chains = particles.states, len(particles.weights)
        sweeps = math.ceil(_UPDATES * particles.samples / chains)
        weights = np.full(chains, 1 / (chains * (sweeps - sweeps // 4)))
        for turn in range(sweeps):
            self.proposal.move(paths, turn, particles.rng)
            if turn >= sweeps // 4:
                yield Block(slice(None), paths, weights)

    @property
    def origin(self) -> Array:
        return self.lifted(self.proposal.centre)

    def lifted(self, coordinates: Array) -> Array:
        return coordinates[..., self.proposal.fronts.ranks]

    @cached_property
    def _conditionals(self) -> Conditionals:
        return Conditionals(
            self.proposal.banded.matrix, self.proposal.limits, np.zeros(self.proposal.fronts.size)
        )

    def slopes(self, particles: Particles) -> list[Array]:
        """With E[vvᵀ] on the pattern of Q last. Each of its rows is averaged over its own variable too."""
        Q, own, totals = self.proposal.banded.matrix, self.proposal.banded.diagonal[:, None], None
        for _, paths, weights, _ in self.blocks(particles, True):
            values = paths + self.proposal.centre[:, None]
            scores, pulls = Q @ values, values.copy()
            slopes = self._conditionals.slopes(pulls, scores, weights, len(values) <= MOST_WITH_COV)
            centres, pulls = values - scores / own, pulls / own
            means = centres * weights + pulls
            squares = (
                np.einsum("ij,ij->i", centres, means + pulls)
                + (weights.sum() + slopes[3] / own[:, 0]) / own[:, 0]
            )
            slopes += [on_pattern(Q, means, values), squares]
            totals = slopes if totals is None else [a + b for a, b in zip(totals, slopes, strict=True)]
        assert totals is not None
        return totals

    def gradient(self, slopes: list[Array], error: Array) -> Gradient:
        """The derivative by Q is ½(Σ − E[vvᵀ])."""
        banded, ranks, scale = self.proposal.banded, self.proposal.fronts.ranks, self.covariance.scale
        Q, (variances, covariances) = banded.matrix, self.covariance.frontal.covariances()
        second = sparse.csr_array((slopes[-2], Q.indices, Q.indptr), Q.shape, copy=True)
        second.setdiag(slopes[-1] - variances)
        second -= sparse.coo_array((2 * covariances, banded.lower.coords), Q.shape)  # symmetrised below
        places = self.covariance.matrix.tocoo().coords
        entries = second[ranks[places[0]], ranks[places[1]]] * scale[places[0]] * scale[places[1]] / -2
        found = taken(self._conditionals.gradient(slopes, error), ranks)
        return replace(found, parameters=self.covariance.named(entries))

    def pool(self, draws: int, rng: np.random.Generator) -> int:
        return draws

    def moved(self, states: Array, rng: np.random.Generator) -> Array:
        for turn in range(_SWEEPS_OF_DRAWS):
            self.proposal.move(states, turn, rng)
        return self.lifted(states.T + self.proposal.centre)


def _fitted(covariance: Precision, limits: Limits) -> tuple[Sites, Array, float]:
    """The sites; their Gaussian's mean, in the order of sampling; and how far what they push moves together.

    Variables that move together add up their mismatches, so each one's must then be smaller.
    """

    def described(sites: Sites) -> tuple[Sites, Array, float]:
        slope = sites.slope[covariance.frontal.banded.fronts.order]
        centre, push = covariance.frontal.solve(slope), float(np.abs(slope).sum())
        return sites.capped(), centre, min(float(slope @ centre) / max(push**2, 1e-300), 1.0)

    propagation = Propagation.of(covariance, limits)
    found = described(sites := replace(propagation.run(_TOLERANCE), cavities=None))
    if sites.converged and (alike := found[2] * len(limits)) > 100:
        finer = propagation.run(3 * _TOLERANCE / math.sqrt(alike), (sites.precision, sites.shift))
        return described(finer) if finer.converged else found
    return found


def _in_groups(samples: float) -> int:
    """Rounded to groups of 2ᵏ or 3·2ᵏ⁻¹ particles, which suit Sobol points."""
    unit = GROUPS << max(int(samples / GROUPS).bit_length() - 2, 0)
    return unit * max(round(samples / unit), 1)
