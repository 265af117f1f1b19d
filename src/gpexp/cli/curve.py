"""`gpexp curve`: one learning curve or one sample size, as a table, a plot and a netCDF file."""

from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from gpexp.checks import whole
from gpexp.cli import curve_text
from gpexp.cli.arguments import check_output, listed_numbers, say, saying_warnings
from gpexp.distributions import Normal, Uniform, sampling_of
from gpexp.io.matrices import read_matrix
from gpexp.io.points import Columns, read_points
from gpexp.io.results import save_results
from gpexp.io.tables import naming
from gpexp.plots import planning
from gpexp.plots.files import FORMATS, save_figure
from gpexp.regression.api import learning_curve, predicted_curve
from gpexp.regression.kernel_forms import SMOOTHNESSES, named_kernel
from gpexp.regression.labels import labelled
from gpexp.regression.planning.sample_sizes import sample_size, sample_size_from_pilot
from gpexp.regression.problem import MOST_DIMENSIONS

_FITTED = ("lengthscale", "variance", "noise_variance", "dimension")


def run(options: Namespace) -> int:
    _check(options)
    with saying_warnings():
        if options.pilot:
            results, names = _from_pilot(options)
            text, draw = curve_text.pilot(results, names), planning.pilot
        elif options.target_error is not None:
            results = _sample_size(options)
            text, draw = curve_text.sample_size(results), planning.sample_size
        else:
            n = whole("-n", options.n)
            sizes = np.r_[np.geomspace(1, n, 40).round(), curve_text.round_sizes(n)]
            results = learning_curve(
                n=n, sizes=sizes, draws=options.draws, seed=options.seed, **_model(options)
            )
            text, draw = curve_text.curve(results), planning.curve
    print(text, flush=True)
    if options.output:
        save_results(results, options.output)
    save_figure(lambda: draw(results), options.plot)
    say(f"saved {' and '.join(str(path) for path in (options.plot, options.output) if path)}")
    return 0


def _check(options: Namespace) -> None:
    if options.plot.suffix.lower() not in FORMATS:
        raise ValueError(f"--plot must end in {', '.join(FORMATS)}, not {options.plot.name!r}")
    inputs = [options.pilot, *(Path(text) for text in (options.inputs, options.training_inputs) if text)]
    check_output("--plot", options.plot, inputs)
    check_output("--output", options.output, inputs)
    if options.output and options.output.resolve() == options.plot.resolve():
        raise ValueError("--plot and --output are the same file")
    if options.pilot and options.target_error is None:
        raise ValueError("--pilot needs --target-error")
    if options.pilot and (given := [name for name in _FITTED if getattr(options, name) is not None]):
        raise ValueError(f"--{given[0].replace('_', '-')} comes from the pilot; leave it out")
    if not options.pilot and options.noise_variance is None:
        raise ValueError("give --noise-variance, or a --pilot to fit it from")


def _model(options: Namespace) -> dict[str, Any]:
    if (lengthscale := listed_numbers(options.lengthscale or "1")) is None or not lengthscale.size:
        raise ValueError(f"--lengthscale must be a number or a list of them, not {options.lengthscale!r}")
    variance = 1 if options.variance is None else options.variance
    kernel = named_kernel(options.kernel or "rbf", lengthscale, variance)
    model = {"kernel": kernel, "noise_variance": options.noise_variance, "dimension": options.dimension}
    return model | _laws(options, None)


def _laws(options: Namespace, names: list[str] | None) -> dict[str, Any]:
    inputs, names = _law("--inputs", options.inputs, options, names)
    marginal, _ = _law("--training-inputs", options.training_inputs, options, names)
    training = sampling_of(marginal, options.autocorrelation, options.latin_hypercube)
    return {"inputs": inputs, "training_inputs": training}


def _law(option: str, text: str | None, options: Namespace, names: list[str] | None) -> tuple[Any, Any]:
    """The law, and the names of the inputs as far as they are known."""
    if text is None:
        return None, names
    kind, *parts = text.split(":", 2)
    if kind not in ("normal", "uniform") or Path(text).exists():
        columns = _read(Path(text), options)
        with naming(Path(text)):
            values = columns.ordered_as(names)
        names = names or columns.names
        say(f"{text}: {len(values):,} points of {', '.join(names or ['unnamed inputs'])}")
        return values, names
    limits = [listed_numbers(part) for part in parts]
    if kind == "normal" and len(parts) == 2 and limits[1] is None:
        limits[1] = read_matrix(Path(parts[1]), MOST_DIMENSIONS, options.decimal)
    if len(limits) != 2 or limits[0] is None or limits[1] is None:
        raise ValueError(f"{option} must be uniform:LOW:HIGH, normal:MEAN:COV or a file, not {text!r}")
    return (Normal if kind == "normal" else Uniform)(limits[0], limits[1]), names


def _read(path: Path, options: Namespace) -> Columns:
    """One --ignore serves all files, so a column that this one lacks is only remarked on."""
    columns = read_points(path, options.ignore, options.decimal)
    for note in (*columns.notes, *(f"it has no column {name!r} to ignore" for name in columns.not_found)):
        say(f"{path}: {note}")
    return columns


def _sample_size(options: Namespace) -> xr.Dataset:
    model = _model(options)
    answer = sample_size(target_error=options.target_error, seed=options.seed, **model)
    scalars = dict(zip(("interval_low", "interval_high"), answer.interval, strict=True)) | {
        name: getattr(answer, name) for name in ("at_least", "estimate", "status", "message", "risk_size")
    }
    variables: dict[str, Any] = {name: ((), value) for name, value in scalars.items()}
    if answer.error_if:
        variables["truth"] = ("truth",), list(answer.error_if)
        variables["error_if"] = ("truth",), list(answer.error_if.values())
    sizes = np.geomspace(1, max(3 * answer.interval[1], 10), 80).round()
    around = predicted_curve(sizes=sizes, **model)
    return around.merge(labelled(variables)).assign_attrs(
        target_error=options.target_error, seed=options.seed
    )


def _from_pilot(options: Namespace) -> tuple[xr.Dataset, list[str]]:
    columns = _read(options.pilot, options)
    with naming(options.pilot):
        if (width := columns.values.shape[1]) < 2:
            raise ValueError("a pilot needs a column for each input, and one for the response")
        title = options.response or next((name for name in columns.names or () if name in ("y", "Y")), None)
        response = width - 1 if title is None else columns.place(title)
    names = list(columns.names or (f"column {k + 1}" for k in range(width)))
    title = names.pop(response)
    say(f"{options.pilot}: fitting {title} to {', '.join(names)}, on {len(columns.values):,} rows")
    X, y = np.delete(columns.values, response, axis=1), columns.values[:, response]
    laws = _laws(options, columns.names and names)
    kernels = [options.kernel] if options.kernel else SMOOTHNESSES
    results = sample_size_from_pilot(X, y, options.target_error, kernels=kernels, seed=options.seed, **laws)
    return results, names
