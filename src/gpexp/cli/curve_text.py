"""The tables that `gpexp curve` prints."""

import math
import re
from collections.abc import Iterable, Sequence
from typing import SupportsFloat

import xarray as xr

from gpexp.plots.names import smoothness
from gpexp.plots.statistics import over_draws

_LONG_NUMBER = re.compile(r"\d+\.\d{5,}(e[-+]\d+)?")


def round_sizes(n: int) -> list[int]:
    """1, 2, 5, 10, … or, on a long curve, the powers of ten; and n."""
    steps = (1, 2, 5) if n <= 2000 else (1,)
    return [*(step * 10**power for power in range(10) for step in steps if step * 10**power < n), n]


def _table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, *rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return "\n".join("  ".join(map(str.rjust, line, widths)) for line in lines)


def _size(n: SupportsFloat) -> str:
    return f"{float(n):,.0f}" if math.isfinite(n) else "out of reach"


def _span(low: SupportsFloat, high: SupportsFloat) -> str:
    if math.isfinite(high):
        return f"{_size(low)} to {_size(high)}"
    return _size(low) + " or more" * math.isfinite(low)


def curve(results: xr.Dataset) -> str:
    results = results.sel(n=round_sizes(results.n.values[-1]))
    summary = over_draws(results.generalization_error.expand_dims("seed"))
    columns = {
        "generalization": summary.mean,
        "± (95%)": summary.mean_high - summary.mean,
        "training": results.training_error.mean("draw"),
        "lower bound": results.generalization_lower_bound,
    }
    if "generalization_upper_bound" in results:
        columns["upper bound"] = results.generalization_upper_bound
    if "held_out_error" in results:
        columns["rows not drawn"] = results.held_out_error.mean("draw")
    rows = (
        [_size(n), *(f"{column.sel(n=n).item():.3g}".replace("nan", "-") for column in columns.values())]
        for n in results.n.values
    )
    text = f"Mean errors over {results.sizes['draw']} training sets\n{_table(['n', *columns], rows)}"
    return f"{text}\nLeft out: {results.left_out}" if "left_out" in results.attrs else text


def sample_size(results: xr.Dataset) -> str:
    interval = f"{_size(results.interval_low)} to {_size(results.interval_high)}"
    lines = [
        f"Training points for a mean generalization error of {results.target_error:g}",
        f"  at least  {_size(results.at_least)} (proved)",
        f"  estimate  {_size(results.estimate)} ({results.status.item()}; 95% interval {interval})",
    ]
    if message := results.message.item():
        lines.append(f"  note      {message}")
    if "error_if" in results:
        lines.append(f"\nThis kernel's error with {_size(results.risk_size)} points, if the truth is")
        rows = zip(results.truth.values, results.error_if.values, strict=True)
        lines += [f"  {smoothness(truth):<11} {error:.2g}" for truth, error in rows]
    return "\n".join(lines)


def pilot_curve(results: xr.Dataset) -> str:
    def cells(at: xr.Dataset, name: str) -> list[str]:
        value, low, high = (_figures(at[name + end].item()) for end in ("", "_low", "_high"))
        return [value, f"{low} to {high}"]

    shown = [results.sel(n=n) for n in round_sizes(results.n.values[-1]) if n in results.n]
    rows = ([_size(at.n), *cells(at, "test_error"), *cells(at, "generalization_error")] for at in shown)
    noise, span = cells(results, "noise_variance")
    is_known = results.noise_variance_low == results.noise_variance_high
    lines = [
        f"Mean squared errors to expect, from a pilot of {results.pilot_rows:,} rows",
        _table(["n", "held out", "95% band", "without noise", "95% band"], rows),
        f"\n{_baseline(results)}",
        f"Noise variance: {noise} ({'given' if is_known else span})",
        _inputs(results),
    ]
    return "\n".join(lines + [f"Note: {results.message}"] * bool(results.message))


def _figures(value: float) -> str:
    """Three, with no exponent on a number in the thousands."""
    return f"{float(f'{value:.3g}'):,g}"


def _baseline(results: xr.Dataset) -> str:
    return f"Predicting the mean leaves a held-out error of {_figures(results.baseline_error.item())}"


def _inputs(results: xr.Dataset) -> str:
    return "Inputs: " + _LONG_NUMBER.sub(lambda match: f"{float(match[0]):.4g}", results.inputs)[:300]


def _verdict(results: xr.Dataset) -> str:
    estimate, low, high = (
        _size(results[f"overall_{name}"]) for name in ("estimate", "interval_low", "interval_high")
    )
    verdict = {
        "out_of_reach": "Out of reach"
        if math.isinf(results.overall_interval_low)
        else "Probably out of reach",
        "cannot_tell": f"The pilot cannot tell. It takes {low} rows or more, and perhaps about {estimate}",
    }.get(results.overall_status.item(), f"About {estimate} rows (95% interval {low} to {high})")
    return "; ".join(filter(None, [verdict, results.overall_message.item()])) + "."


def pilot(results: xr.Dataset, names: Sequence[str]) -> str:
    fits = [results.sel(kernel=kernel) for kernel in results.kernel.values]
    titles = [smoothness(kernel) for kernel in results.kernel.values]
    sizes = [
        [
            title,
            f"{fit.log_evidence.item():.1f}",
            f"{fit.weight.item():.0%}",
            *(_size(fit[name]) for name in ("at_least", "estimate")),
            _span(fit.interval_low, fit.interval_high),
        ]
        for title, fit in zip(titles, fits, strict=True)
    ]
    overall = _span(results.overall_interval_low, results.overall_interval_high)
    sizes.append(["all", "", "", "", _size(results.overall_estimate), overall])
    parameters, risks = [], []
    for title, fit in zip(titles, fits, strict=True):
        values = fit.variance.item(), fit.noise_variance.item(), *fit.lengthscale.values
        parameters.append([title, *(f"{value:.3g}" for value in values)])
        risks.append([title, _size(fit.risk_size), *(f"{error:.2g}" for error in fit.error_if.values)])
    meaning = (
        "a held-out error of {:g}, with the noise"
        if results.includes_noise
        else "a mean generalization error of {:g}, without the noise"
    )
    return "\n".join(
        [
            f"Training points for {meaning.format(results.target_error)}",
            _verdict(results),
            _baseline(results) + ".\n",
            _table(["kernel", "log evidence", "weight", "at least", "estimate", "95% interval"], sizes),
            "\nThe error without noise of each kernel's predictions from n points, if the truth is another",
            _table(["kernel", "n", *titles], risks),
            "\nFitted parameters",
            _table(["kernel", "variance", "noise", *(f"lengthscale({name})" for name in names)], parameters),
            "\n" + _inputs(results),
        ]
    )
