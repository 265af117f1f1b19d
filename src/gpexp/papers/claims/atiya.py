"""Atiya (2011)."""

import math

import numpy as np
import xarray as xr

from gpexp.papers.claims.claim import DECISIVE, Claim, Finding, Measure, UntestableError, share
from gpexp.papers.figures.classification import ranking
from gpexp.papers.figures.orthant import SLIDES_ESTIMATE, SLIDES_EXACT
from gpexp.studies.classification import summary
from gpexp.studies.ground_truth.summary import CONVERGED
from gpexp.studies.orthant.summary import errors


def _mse(results: xr.Dataset) -> Measure:
    """Only where no trial failed."""
    return Measure.of((errors(results) ** 2).where(results.failure_rate == 0).rename(trial="draw"))


def _no_hits(results: xr.Dataset) -> Finding:
    cells = results.sel(estimator="monte_carlo")
    value, margin = share(cells.status == "failed")
    remark = f"{(cells.samples * np.exp(cells.exact_log_probability)).max().item():.2g} points are expected"
    return Finding(value > 0.9, "share of trials with no point in the orthant", value, margin, remark)


def _consistent(results: xr.Dataset) -> Finding:
    if results.sizes["samples"] < 2:
        raise UntestableError
    mse, span = (
        _mse(results.sel(estimator="integ").isel(samples=[-2, -1])),
        np.diff(np.log(results.samples))[-1],
    )
    slopes = xr.apply_ufunc(np.log, mse.value).diff("samples") / span
    margins = ((mse.margin / mse.value) ** 2).sum("samples") ** 0.5 / span
    value, margin = Measure(slopes.isel(samples=0), margins).at_least(-slopes.isel(samples=0))
    return Finding(
        value + margin < 0, "slowest exponent of the MSE in the samples", value, margin, "−1 is the ideal"
    )


def _formula(results: xr.Dataset, estimator: str) -> Finding:
    cells = results.sel(estimator=estimator)
    mse, predicted = (
        _mse(cells),
        cells.predicted_mse.where(cells.predicted_mse < 0.1 + (estimator == "integ")),
    )
    ratio = Measure(mse.value / predicted, mse.margin / predicted)
    surprise = abs(xr.apply_ufunc(np.log, ratio.value)) / (ratio.margin / ratio.value)
    value, margin = ratio.at_least(-surprise)
    remark = f"the worst of {surprise.count().item()} cells in which no trial failed and the formula is small"
    return Finding(bool(surprise.max() <= DECISIVE), "measured MSE over the formula", value, margin, remark)


def _example(results: xr.Dataset) -> Finding:
    cell = results.sel(problem="alternating", dimension=20, samples=100_000)
    mse, margin = _mse(cell.sel(estimator="integ")).at_least()
    rmse, missed = math.sqrt(mse), cell.failure_rate.sel(estimator="monte_carlo").item()
    holds = abs(SLIDES_ESTIMATE - SLIDES_EXACT) < 3 * rmse and missed > 0.5
    remark = f"on a stand-in with the same answer; plain Monte Carlo finds no point in {missed:.0%} of trials"
    return Finding(holds, "INTEG's RMSE of log P", rmse, margin / (2 * rmse), remark)


def _always_works(*studies: xr.Dataset) -> Finding:
    cells = [
        study.sel(estimator="integ").stack(cell=("problem", "dimension", "samples")) for study in studies
    ]
    worst = max(
        (each.isel(cell=each.failure_rate.argmax("cell")) for each in cells),
        key=lambda cell: cell.failure_rate.item(),
    )
    value, margin = share(worst.status == "failed")
    remark = f"{worst.problem.item()}, N = {worst.dimension.item()}, {worst.samples.item():,} samples"
    return Finding(value == 0, "largest share of trials that lose every point", value, margin, remark)


def _converged(results: xr.Dataset, estimator: str) -> tuple[float, float, str]:
    cells = results.sel(estimator=estimator).isel(samples=-1)
    remark = f"with {cells.samples.item():,} samples; converged is a mean error under {CONVERGED}"
    return *share(cells.probability_error < CONVERGED), remark


def _integ_converges(results: xr.Dataset) -> Finding:
    value, margin, remark = _converged(results, "integ")
    return Finding(value == 1, "share of runs that converge", value, margin, remark)


def _mcmc_fails(results: xr.Dataset) -> Finding:
    value, margin, remark = _converged(results, "mcmc")
    return Finding(value == 0, "share of elliptical slice runs that converge", value, margin, remark)


def _best_classifier(results: xr.Dataset) -> Finding:
    scores = summary.scores(results)
    ranks, _, difference = ranking(scores.error_rate.values)
    own = results.indexes["classifier"].get_loc("gp")
    by_loss = ranking(scores.log_loss.values).mean_ranks
    remark = (
        f"on {results.sizes['dataset']} sets of our choice it is number {1 + np.sum(ranks < ranks[own])} of "
        f"{len(ranks)} by error and number {1 + np.sum(by_loss < by_loss[own])} by log loss; the margin "
        "is Nemenyi's critical difference"
    )
    behind = ranks[own] - np.delete(ranks, own).min()
    holds = bool(behind < 0) if abs(behind) > difference else None
    return Finding(holds, "mean rank by error, less the best rival's", behind, difference, remark)


def _orthant(*names: str) -> tuple[tuple[str, str], ...]:
    return tuple(("orthant", name) for name in names)


_TRUTH = (("ground_truth", "markov_probit"),)
CLAIMS = [
    Claim(
        "Overview",
        "The GP is the best of 12 classifiers on 22 data sets.",
        (("classification", "comparison"),),
        _best_classifier,
    ),
    Claim(
        "Integrals", "Plain Monte Carlo is infeasible in 100 dimensions.", _orthant("identity_100"), _no_hits
    ),
    Claim(
        "Method",
        "INTEG applies to any integration problem.",
        test="only Gaussian integrals are computed here",
    ),
    Claim("Properties", "INTEG is consistent.", _orthant("mse_samples"), _consistent),
    Claim(
        "MSE",
        "Plain Monte Carlo's MSE is (1 − P)/(P × samples).",
        _orthant("mse_dimension"),
        lambda results: _formula(results, "monte_carlo"),
    ),
    Claim(
        "MSE",
        "INTEG's MSE is (N/samples) × mean((1 − Pᵢ)/Pᵢ).",
        _orthant("mse_dimension"),
        lambda results: _formula(results, "integ"),
    ),
    Claim(
        "Example",
        "In 20 dimensions INTEG is off by 0.03, and plain Monte Carlo finds no point.",
        _orthant("example_20"),
        _example,
    ),
    Claim("Experiments", "INTEG's classifier converges in every run.", _TRUTH, _integ_converges),
    Claim(
        "Experiments", "INTEG works all the time.", _orthant("mse_samples", "mse_dimension"), _always_works
    ),
    Claim("Experiments", "MCMC does not converge.", _TRUTH, _mcmc_fails),
]
