"""Opper & Vivarelli (1998)."""

import numpy as np
import xarray as xr

from gpexp.papers.claims.claim import DECISIVE, Claim, Finding, Measure, UntestableError
from gpexp.papers.figures import decay
from gpexp.plots.statistics import DRAWS, over_draws
from gpexp.studies.designs.summary import SIDES, slack


def _gap(results: xr.Dataset) -> xr.DataArray:
    return results.generalization_error / results.generalization_lower_bound


def _fixed_designs(results: xr.Dataset) -> Finding:
    least = min(slack(results, e, p).min().item() for e in SIDES for p in ("design", "region"))
    error = (results.integration_error / results.generalization_error).max().item()
    remark = f"over {results.training_error.size:,} designs, clustered and repeated ones too"
    return Finding(least >= 1 - error, "least slack of any bound (1 is equality)", least, error, remark)


def _average_bounds(*studies: xr.Dataset) -> Finding:
    worst = []
    for results in studies:
        for error, side in SIDES.items():
            ratio = Measure.of(results[f"{error}_error"] / results[f"{error}_{side}_bound"])
            room = Measure(1 / ratio.value, ratio.margin / ratio.value**2) if side == "upper" else ratio
            worst.append(room.at_least(room.value + DECISIVE * room.margin))
    value, margin = min(worst, key=lambda pair: pair[0] + DECISIVE * pair[1])
    return Finding(value + DECISIVE * margin >= 1, "least slack of any bound (1 is equality)", value, margin)


def _small_errors(results: xr.Dataset) -> Finding:
    late = results.sel(n=results.n > 0.9 * results.n[-1]).isel(noise_variance=-1)
    exact, approximate = late.entropic_loss.mean("n"), late.entropic_loss_approximation.mean("n")
    if (approximate.mean(DRAWS) > 0.05).any():
        raise UntestableError
    ratio = Measure.of(1 + (approximate - exact) / exact.mean(DRAWS))
    value, margin = ratio.at_least(-ratio.value)
    remark = f"last tenth of the steps, σ² = {late.noise_variance.item():g}; it holds if within 10%"
    return Finding(value < 1.1, "approximation over exact loss", value, margin, remark)


def _becomes_exact(results: xr.Dataset) -> Finding:
    """The ratio tends to 1 if n times the gap stays bounded, since n times the bound grows like log n."""
    last = results.n.values[-1]
    if last < 10**5:
        raise UntestableError
    early, late = (_gap(results.sel(n=n, method="nearest")) for n in (last / 100, last))
    excess = [(gap - 1) * gap.n * results.generalization_lower_bound.sel(n=gap.n) for gap in (early, late)]
    falls, grows = Measure.of(early - late), Measure.of(excess[1] - excess[0])
    holds = (falls.value > falls.margin).any() and (grows.value < grows.margin).all()
    ratio = Measure.of(late)
    value, margin = ratio.at_least(-ratio.value)
    before = Measure.of(early).at_least(-ratio.value)[0]
    remark = f"{before:.2f} at n = {early.n.item():,}; it holds if this falls and n × the gap does not grow"
    return Finding(bool(holds), f"generalization error over the bound at n = {last:,}", value, margin, remark)


def _becomes_tight(results: xr.Dataset) -> Finding:
    """The bound is numerical for these kernels, so its own error joins the margin."""
    last = results.n.values[-1]
    if last < 10**5:
        raise UntestableError
    early, late = (_gap(results.sel(n=n, method="nearest")) for n in (last / 100, last))
    ratio, falls = Measure.of(late), Measure.of(early - late)
    doubt = (results.discretization_error / results.generalization_lower_bound).sel(n=last)
    value, margin = Measure(ratio.value, ratio.margin + doubt * ratio.value).at_least(-ratio.value)
    holds = value + margin < 1.05 and (falls.value > falls.margin).all()
    before = Measure.of(early).at_least(-ratio.value)[0]
    remark = f"{before:.2f} at n = {early.n.item():,}; it holds if this falls for every order, to below 1.05"
    return Finding(
        bool(holds), f"largest generalization error over the bound at n = {last:,}", value, margin, remark
    )


def _rate(results: xr.Dataset) -> Finding:
    rates = decay.rates(results.sel(kernel=["rbf"]))
    if rates.to_n[0] < 10**5:
        raise UntestableError
    row = rates.loc[(rates.generalization_rate - rates.law_rate).idxmax()]
    holds = row.generalization_rate - row.generalization_margin <= row.law_rate + 0.02
    remark = f"from n = {row.from_n:,} on; it holds if at most 0.02 above log(n)/n's, {row.law_rate:.3f}"
    return Finding(
        holds, "slowest fitted exponent of n", row.generalization_rate, row.generalization_margin, remark
    )


def _ordered(ratios: xr.DataArray, axis: str, quantity: str) -> Finding:
    """Whether the ratios fall along the axis, in every cell."""
    if ratios.sizes[axis] < 2:
        raise UntestableError
    rise = Measure.of(ratios.diff(axis))
    value, margin = rise.at_least(-rise.value)
    against = rise.value > DECISIVE * rise.margin
    remark = f"at n = {ratios.n.item():,}; it rises clearly in {against.sum().item()} of {against.size} steps"
    holds = False if against.any() else True if (rise.value < -rise.margin).any() else None
    return Finding(holds, quantity, value, margin, remark)


def _noise(results: xr.Dataset) -> Finding:
    return _ordered(_gap(results.isel(n=-1)), "noise_variance", "change of error/bound with more noise")


def _dimension(results: xr.Dataset) -> Finding:
    ratios = _gap(results.isel(n=-1, dimension=slice(None, None, -1)))
    return _ordered(ratios, "dimension", "change of error/bound with fewer dimensions")


def _by_smoothness(results: xr.Dataset) -> xr.Dataset:
    order = sorted(results.kernel.values, key=lambda name: np.inf if name == "rbf" else int(name[6:]))
    return results.sel(kernel=order).isel(n=-1)


def _smoothness(results: xr.Dataset) -> Finding:
    return _ordered(
        _gap(_by_smoothness(results)), "kernel", "worst change of error/bound to the next smoother kernel"
    )


def _smoothness_in_training(results: xr.Dataset) -> Finding:
    last = _by_smoothness(results)
    quantity = "worst change of (1 − error/bound) to the next smoother kernel"
    return _ordered(1 - last.training_error / last.training_upper_bound, "kernel", quantity)


def _overlap(first: xr.Dataset, second: xr.Dataset) -> Finding:
    """The two panels that the paper points to, and the wider of the two things its error bars may be."""
    gaps = [_gap(first.isel(noise_variance=-1, n=-1)), _gap(second.isel(dimension=0, n=-1))]
    nearest = [over_draws(gap).spread_low.min().item() for gap in gaps]
    value, margin = Measure.of(gaps[int(np.argmin(nearest))]).at_least()
    remark = f"at n = {gaps[0].n.item():,}; the central 95% of the draws starts at {min(nearest):.3f}"
    return Finding(max(nearest) <= 1, "generalization error over the bound", value, margin, remark)


def _curves(*names: str) -> tuple[tuple[str, str], ...]:
    return tuple(("learning_curves", name) for name in names)


CLAIMS = [
    Claim(
        "Eq. 9",
        "Where the error is small, a step's entropic loss is about ε/2σ².",
        _curves("figure1"),
        _small_errors,
    ),
    Claim(
        "Eqs. 11–13", "The bounds hold for any fixed set of inputs.", (("designs", "fixed"),), _fixed_designs
    ),
    Claim(
        "Eqs. 14–16",
        "The average bounds need only identical marginals, of any law.",
        _curves("narrow_training", "wide_training", "autoregressive", "latin_hypercube"),
        _average_bounds,
    ),
    Claim(
        "Eq. 17",
        "The bound lies between the mean training and generalization errors.",
        _curves("full_grid"),
        _average_bounds,
    ),
    Claim("§6", "The bound becomes exact as n grows.", _curves("million"), _becomes_exact),
    Claim("§6", "It does so for modified-Bessel kernels too.", _curves("bessel_million"), _becomes_tight),
    Claim("§7", "The errors fall as log(n)/n.", _curves("million"), _rate),
    Claim("§7", "The bound is tighter at higher noise.", _curves("figure1"), _noise),
    Claim("§7, §8", "At large n the error bars overlap the bound.", _curves("figure1", "figure2"), _overlap),
    Claim("§7", "Other lengthscales give qualitatively similar curves.", test="it names no quantity"),
    Claim("§8", "The bound is tighter in fewer dimensions.", _curves("figure2"), _dimension),
    Claim(
        "§8",
        "It is tighter for smoother processes: the generalization error.",
        _curves("full_grid"),
        _smoothness,
    ),
    Claim(
        "§8",
        "It is tighter for smoother processes: the training error.",
        _curves("full_grid"),
        _smoothness_in_training,
    ),
    Claim(
        "§8",
        "The bounds cannot be much improved without more assumptions.",
        test="it concerns all possible proofs",
    ),
]
