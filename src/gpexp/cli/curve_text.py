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
    rows = (
        [_size(n), *(f"{column.sel(n=n).item():.3g}" for column in columns.values())]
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


def pilot(results: xr.Dataset, names: Sequence[str]) -> str:
    fits = [results.sel(kernel=kernel) for kernel in results.kernel.values]
    titles = [smoothness(kernel) for kernel in results.kernel.values]
    sizes = [
        [
            title,
            f"{fit.log_evidence.item():.1f}",
            f"{fit.weight.item():.0%}",
            *(_size(fit[name]) for name in ("at_least", "estimate")),
            f"{_size(fit.interval_low)} to {_size(fit.interval_high)}",
        ]
        for title, fit in zip(titles, fits, strict=True)
    ]
    overall = f"{_size(results.overall_interval_low)} to {_size(results.overall_interval_high)}"
    sizes.append(["all", "", "", "", _size(results.overall_estimate), overall])
    parameters, risks, notes = [], [], []
    for title, fit in zip(titles, fits, strict=True):
        values = fit.variance.item(), fit.noise_variance.item(), *fit.lengthscale.values
        parameters.append([title, *(f"{value:.3g}" for value in values)])
        risks.append([title, _size(fit.risk_size), *(f"{error:.2g}" for error in fit.error_if.values)])
        notes += [f"{title}: {fit.message.item()}"] * bool(fit.message.item())
    return "\n".join(
        [
            f"Training points for a mean generalization error of {results.target_error:g}",
            _table(["kernel", "log evidence", "weight", "at least", "estimate", "95% interval"], sizes),
            *notes,
            "\nThe error of each kernel's predictions from n points, if the truth is another",
            _table(["kernel", "n", *titles], risks),
            '\nFitted parameters, for which "at least" is proved',
            _table(["kernel", "variance", "noise", *(f"lengthscale({name})" for name in names)], parameters),
            "\nInputs: " + _LONG_NUMBER.sub(lambda match: f"{float(match[0]):.4g}", results.inputs)[:300],
        ]
    )
