"""A factor model as the engine sees it."""

import math
from dataclasses import replace
from functools import cached_property

import numpy as np
from scipy.linalg import null_space, qr, solve_triangular
from scipy.sparse.linalg import LinearOperator
from scipy.special import logsumexp

from gpexp.checks import Array, Indices
from gpexp.orthant.box import MOST_VARIABLES
from gpexp.orthant.constants import cancelled, constants, lost_beside, vanishes
from gpexp.orthant.effort import Effort
from gpexp.orthant.estimate import Estimate, flip
from gpexp.orthant.factors import truncated
from gpexp.orthant.factors.exact_draws import envelope
from gpexp.orthant.factors.fit import Fit, fit
from gpexp.orthant.factors.inside import FactorProposal, adapted, sample_total
from gpexp.orthant.factors.model import NO_NOISE, Model, essential
from gpexp.orthant.factors.outside import FactorExits
from gpexp.orthant.forms.covariance import Covariance
from gpexp.orthant.forms.dense import Dense, from_root
from gpexp.orthant.forms.exits import by_rarer_side
from gpexp.orthant.forms.limits import Limits
from gpexp.orthant.forms.structured import MOST_WITH_COV, FormMoments, Structured
from gpexp.orthant.rounding import precision_of
from gpexp.orthant.truncated.restriction import EMPTY, ROUNDING

_SMALL = MOST_WITH_COV  # variables, whose matrix may be formed where the factors are the harder way
_TINY = 100  # variables; the dense engine is then the better at steps, and often exact
_STEP_LIKE = 1e-3  # a variable's noise
_MOST_UNEVENNESS = 4.0  # for a small model
_HEAVY_TAILED = 50.0  # an unevenness that is worth the dense engine's minutes, on any model that it can hold
_CANCELLED = 1e-12
_FARTHEST = 1e30  # standard deviations
_OUT_OF_RANGE = "the box lies too far out for double precision"
_MOST_EXACT_WORK = 1e10  # proposals × variables: a minute or so


class FactorForm(Structured):
    title = "Factors"

    def __init__(self, loadings: Array, noise: Array, residue: float = 0.0) -> None:
        """`noise` holds the standard deviations of the variables' own parts."""
        self.residue, largest = residue, np.abs(loadings).max(axis=1, initial=1e-300)
        self.scale = np.hypot(largest * np.linalg.norm(loadings / largest[:, None], axis=1), noise)
        units, self.precision = np.where(self.scale > 0, self.scale, 1), precision_of(loadings)
        self.loadings, self.noise = essential(loadings / units[:, None]), noise / units  # in standard units

    def root(self) -> LinearOperator:
        rank, loadings, noise = self.loadings.shape[1], *self._in_units

        def times(z: Array) -> Array:
            return loadings @ z[:rank] + (noise * z[rank:].T).T

        def transposed(y: Array) -> Array:
            return np.concatenate([loadings.T @ y, (noise * y.T).T])

        return LinearOperator((len(noise), rank + len(noise)), times, transposed, times, float, transposed)

    def mapped(self, matrix: Array) -> Covariance:
        """Rows that share no variable's noise are a factor model again."""
        loadings, noise = self._in_units
        if np.count_nonzero(matrix[:, noise > 0], axis=0).max(initial=0) > 1:
            return super().mapped(matrix)
        return _cleared(
            matrix @ loadings, np.linalg.norm(matrix * noise, axis=1), np.abs(matrix) @ self.scale
        )

    def cancels(self, matrix: Array) -> np.ndarray:
        """Loadings that came from a singular matrix keep the root of its rounding. Noise never cancels."""
        found = np.abs(matrix) @ self.noise == 0
        rows, loadings = matrix[found] * self.scale, self.loadings
        covariances, sizes = (
            rows @ loadings @ loadings.T,
            np.abs(rows) @ np.abs(loadings) @ np.abs(loadings).T,
        )
        found[found] = cancelled(rows, covariances, sizes, np.zeros(len(loadings)), self.precision)
        return found

    def marginal(self, places: Indices) -> Dense:
        rows, noise, scale = self.loadings[places], self.noise[places], self.scale[places]
        if noise.min() < _STEP_LIKE:
            return from_root(np.c_[rows, np.diag(noise)] * scale[:, None], scale)
        correlation = rows @ rows.T
        np.fill_diagonal(correlation, 1)
        return Dense(correlation, scale, is_singular=False)

    def pinned(self, places: Indices, values: Array) -> tuple[Array, "FactorForm"]:
        """The pins without noise confine the factors to a plane, and the others then weigh in on it."""
        rows, noise = self.loadings[places], self.noise[places]
        values, is_rigid = values / np.where(self.scale > 0, self.scale, 1)[places], noise < _CANCELLED
        mean: Array = np.zeros(rows.shape[1])
        root: Array = np.eye(rows.shape[1])
        if is_rigid.any():
            mean = np.linalg.lstsq(rows[is_rigid], values[is_rigid], rcond=_CANCELLED)[0]
            root = null_space(np.linalg.qr(rows[is_rigid], mode="r"), rcond=_CANCELLED) if len(mean) else root
            if (np.abs(rows @ mean - values) > ROUNDING * (1 + np.abs(values)))[is_rigid].any():
                raise ValueError(
                    f"the variables cannot all take the values at which lower == upper pins them: {EMPTY}"
                )
        if free := root.shape[1]:
            order = np.flatnonzero(~is_rigid)[
                np.argsort(noise[~is_rigid])
            ]  # heavy rows first keep QR accurate
            seen = np.c_[rows @ root, values - rows @ mean][order] / noise[order, None]
            (triangle,) = qr(np.vstack([seen, np.eye(free, free + 1)]), mode="r")
            root = solve_triangular(triangle[:free, :free], root.T, trans="T").T
            mean = mean + root @ triangle[:free, free]
        rest = np.delete(np.arange(len(self.scale)), places)
        loadings, own = (each[rest] for each in self._in_units)
        return loadings @ mean, _cleared(loadings @ root, own, self.scale[rest])

    def probability(
        self, limits: Limits, effort: Effort, rng: np.random.Generator, *, complement: bool
    ) -> Estimate | None:
        if _is_out_of_range(limits):
            return Estimate(0.0, 0.0) if complement else Estimate.failed(_OUT_OF_RANGE, samples=0)
        model = self._essential_model(limits)
        if not model.rank:
            return _independent(model, complement)
        if _is_better_dense(model):
            return None
        return by_rarer_side(
            lambda own: _inside(model, own, rng), FactorExits(model), effort, rng, complement=complement
        )

    def inside(self, limits: Limits, effort: Effort, rng: np.random.Generator) -> Estimate | None:
        return self.probability(limits, effort, rng, complement=False)

    def moments(
        self, limits: Limits, samples: int | None, rng: np.random.Generator, *, with_cov: bool
    ) -> FormMoments | None:
        model = self._model(limits)
        if not model.rank:
            _, mean, variance = model.within(np.zeros(len(model)), np.ones(len(model)))
            cov, estimate = np.diag(variance) if with_cov else None, _independent(model.limited(), False)
            return FormMoments(mean, variance, np.full(len(model), 1e-9), cov, estimate)
        if (ready := _prepared(model, samples or truncated.moment_total(len(model)), rng)) is None:
            return None
        _, proposal, spent = ready
        found = truncated.moments(model, proposal, samples and samples - spent, rng, with_cov)
        return found._replace(estimate=replace(found.estimate, samples=found.estimate.samples + spent))

    def draws(self, limits: Limits, size: int, rng: np.random.Generator, *, exact: bool) -> Array | None:
        model = self._model(limits)
        if not model.rank:
            return truncated.given_factors(model, np.empty((size, 0)), rng)
        if (ready := _prepared(model, truncated.moment_total(len(model)), rng)) is None:
            return None
        start, proposal, _ = ready
        if not exact:
            return truncated.given_factors(model, truncated.resampled(proposal, size, rng), rng)
        cover = envelope(proposal.model, start)
        log_rate = (
            -math.inf if cover is None else proposal.estimate(1024, rng).log_probability - cover.log_total()
        )
        if cover and math.log(size * (len(proposal.model) + 300) / _MOST_EXACT_WORK) < log_rate:
            return truncated.given_factors(model, cover.draws(size, rng), rng)
        if len(model) <= _SMALL:
            return None
        rate = (
            f"only about 1 in 10^{-log_rate / math.log(10):.0f}" if math.isfinite(log_rate) else "hardly any"
        )
        raise ValueError(
            f"exact=True would accept {rate} proposals, too few for {size:,} draws; exact=False gives "
            "nearly independent ones at once"
        )

    @cached_property
    def _in_units(self) -> tuple[Array, Array]:
        return self.loadings * self.scale[:, None], self.noise * self.scale

    def _model(self, limits: Limits) -> Model:
        return Model(self.loadings, np.maximum(self.noise, NO_NOISE), limits)

    def _essential_model(self, limits: Limits) -> Model:
        """Only the variables with limits, and only the factors that those feel."""
        model = self._model(limits).limited()
        return model if len(model) == len(limits) else replace(model, loadings=essential(model.loadings))


def without_residues(loadings: Array, noise: Array) -> FactorForm:
    """Loadings that are the root of a matrix keep what rounding had left of that matrix's constants."""
    form = FactorForm(loadings, noise)
    unit = form.scale.max()
    is_faint = (form.scale > 0) & (form.scale < unit * math.sqrt(lost_beside(np.ones(()), form.precision)))
    if len(noise) > _SMALL or not is_faint.any():
        return form
    rows = loadings / unit
    is_constant, residue = constants(rows @ rows.T + np.diag((noise / unit) ** 2), form.precision)
    return FactorForm(loadings * ~is_constant[:, None], noise * ~is_constant, float(residue) * unit**2)


def _cleared(loadings: Array, noise: Array, sizes: Array) -> FactorForm:
    return FactorForm(loadings * ~vanishes(np.linalg.norm(loadings, axis=1), sizes)[:, None], noise)


def _independent(model: Model, complement: bool) -> Estimate:
    log_inside = math.fsum(model.within(np.zeros(len(model)), np.ones(len(model)))[0])
    inside = Estimate(log_inside, 1e-10 * abs(log_inside), method="quadrature")
    if not complement:
        return inside
    if (log_sum := float(logsumexp(model.limits.log_tails()))) < -40:  # two are never outside at once
        return replace(inside, log_probability=log_sum, standard_error=-1e-13 * log_sum)
    return flip(inside)


def _is_out_of_range(limits: Limits) -> bool:
    return bool(np.maximum(limits.lower, -limits.upper).max() > _FARTHEST)


def _is_better_dense(model: Model) -> bool:
    has_many_factors = model.rank > max(8, len(model) / 4)
    return len(model) <= (_SMALL if has_many_factors else _TINY if model.noise.min() < _STEP_LIKE else 0)


def _is_too_uneven(proposal: FactorProposal, size: int) -> bool:
    """All factors are drawn at once, so their misfits multiply; the dense engine resamples as it goes."""
    most = _MOST_UNEVENNESS if size <= _SMALL else _HEAVY_TAILED if size <= MOST_VARIABLES else math.inf
    return proposal.unevenness > most


def _inside(model: Model, effort: Effort, rng: np.random.Generator) -> Estimate | None:
    if model.is_empty():
        return Estimate(-math.inf, 0.0)
    proposal, spent = adapted(model, fit(model), sample_total(effort, len(model)), rng)
    return None if _is_too_uneven(proposal, len(model)) else proposal.run(effort, rng, spent)


def _prepared(model: Model, total: int, rng: np.random.Generator) -> tuple[Fit, FactorProposal, int] | None:
    """For moments and draws; None where the dense engine is the better way."""
    if _is_out_of_range(model.limits):
        raise ValueError(_OUT_OF_RANGE)
    if _is_better_dense(model):
        return None
    if (limited := model.limited()).is_empty():
        if len(model) <= MOST_VARIABLES:  # the limits may force equalities
            return None
        raise ValueError(EMPTY)
    proposal, spent = adapted(limited, start := fit(limited), total, rng)
    return None if _is_too_uneven(proposal, len(model)) else (start, proposal, spent)
