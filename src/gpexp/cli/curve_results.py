"""What `gpexp curve` computes, from its arguments and its files."""

import os
from argparse import Namespace
from pathlib import Path
from typing import Any

import numpy as np
import xarray as xr

from gpexp.checks import whole
from gpexp.cli import curve_text
from gpexp.cli.curve_kernels import kernel_of
from gpexp.cli.files import Files
from gpexp.cli.messages import say
from gpexp.cli.number_lists import listed_numbers
from gpexp.distributions import Normal, Uniform, sampling_of
from gpexp.io.matrices import read_matrix
from gpexp.io.points import Points, read_points
from gpexp.io.tables import naming
from gpexp.kernels.standard import SMOOTHNESSES
from gpexp.regression.api import learning_curve, predicted_curve
from gpexp.regression.labels import labelled
from gpexp.regression.planning.from_pilot import learning_curve_from_pilot, sample_size_from_pilot
from gpexp.regression.planning.pilot_problem import MOST_PILOT_ROWS
from gpexp.regression.planning.sample_sizes import sample_size
from gpexp.regression.problem import MOST_DIMENSIONS


def answer(options: Namespace) -> tuple[xr.Dataset, str]:
    """The results and their table."""
    if options.pilot:
        return _from_pilot(options)
    if options.target_error is not None:
        results = _sample_size(options)
        return results, curve_text.sample_size(results)
    n = whole("-n", options.n)
    sizes = _sizes_up_to(n)
    results = learning_curve(n=n, sizes=sizes, draws=options.draws, seed=options.seed, **_model(options))
    return results, curve_text.curve(results)


def _sizes_up_to(n: int, least: int = 1) -> np.ndarray:
    sizes = np.r_[np.geomspace(least, n, 40).round(), curve_text.round_sizes(n)]
    return sizes[sizes >= least]


def _model(options: Namespace) -> dict[str, Any]:
    kernel = kernel_of(options, _files(options))
    model = {"kernel": kernel, "noise_variance": options.noise_variance, "dimension": options.dimension}
    return model | _laws(options, None)


def _laws(options: Namespace, names: list[str] | None) -> dict[str, Any]:
    inputs, names = _law("inputs", options.inputs, options, names)
    marginal, _ = _law("training-inputs", options.training_inputs, options, names)
    training = sampling_of(marginal, options.autocorrelation, options.latin_hypercube)
    return {"inputs": inputs, "training_inputs": training}


def _law(role: str, text: str | None, options: Namespace, names: list[str] | None) -> tuple[Any, Any]:
    """The law, and the names of the inputs as far as they are known."""
    if text is None:
        return None, names
    kind, *parts = text.split(":", 2)
    if kind not in ("normal", "uniform") or os.path.exists(text):
        columns = _points(role, Path(text), options, names=names or ())
        with naming(Path(text)):
            return columns.ordered_as(names), names or columns.names
    limits: list[Any] = [listed_numbers(f"--{role}", part, options.decimal) for part in parts]
    if kind == "normal" and len(parts) == 2 and limits[1] is None:
        path = Path(parts[1])
        cov = _files(options).read(
            role, read_matrix, path, MOST_DIMENSIONS, names=names, triangle=options.triangle
        )
        limits[1] = cov.values
    if len(limits) != 2 or limits[0] is None or limits[1] is None:
        raise ValueError(f"--{role} must be uniform:LOW:HIGH, normal:MEAN:COV or a file, not {text!r}")
    return (Normal if kind == "normal" else Uniform)(limits[0], limits[1]), names


def _files(options: Namespace) -> Files:
    sources = options.pilot, options.gram, options.inputs, options.training_inputs
    return Files(options, several=sum(map(bool, sources)) > 1)


def _points(role: str, path: Path, options: Namespace, **more: Any) -> Points:
    """One --ignore serves all files, so a column that this one lacks is only remarked on."""
    columns = _files(options).read(role, read_points, path, ignore=options.ignore, **more)
    for name in columns.not_found:
        say(f"{path}: it has no column {name!r} to ignore")
    return columns


def _sample_size(options: Namespace) -> xr.Dataset:
    model = _model(options)
    found = sample_size(target_error=options.target_error, seed=options.seed, **model)
    scalars = dict(zip(("interval_low", "interval_high"), found.interval, strict=True)) | {
        name: getattr(found, name) for name in ("at_least", "estimate", "status", "message", "risk_size")
    }
    variables: dict[str, Any] = {name: ((), value) for name, value in scalars.items()}
    if found.held_out_estimate is not None:
        variables["held_out_estimate"] = (), found.held_out_estimate
    if found.error_if:
        variables["truth"] = ("truth",), list(found.error_if)
        variables["error_if"] = ("truth",), list(found.error_if.values())
    sizes = np.geomspace(1, max(3 * found.interval[1], 10), 80).round()
    around = predicted_curve(sizes=sizes, **model)
    return around.merge(labelled(variables)).assign_attrs(
        target_error=options.target_error, seed=options.seed
    )


def _from_pilot(options: Namespace) -> tuple[xr.Dataset, str]:
    wanted = [options.response] if options.response else []
    columns = _points("pilot", options.pilot, options, names=wanted, most=MOST_PILOT_ROWS)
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
    model = {"kernels": kernels, "noise_variance": options.noise_variance, "seed": options.seed, **laws}
    if options.target_error is None:
        n = whole("-n", options.n)
        results = learning_curve_from_pilot(X, y, _sizes_up_to(n, min(max(len(y) // 5, 5), n)), **model)
        return results, curve_text.pilot_curve(results)
    results = sample_size_from_pilot(
        X, y, options.target_error, includes_noise=options.includes_noise, **model
    )
    return results, curve_text.pilot(results, names)
