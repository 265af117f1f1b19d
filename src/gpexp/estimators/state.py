"""A fitted classifier as plain values and arrays of numbers, and back. Reading them runs no code."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import astuple, fields
from typing import Any

import numpy as np

from gpexp import checks
from gpexp.estimators import released
from gpexp.estimators.classifier import GPClassifier
from gpexp.estimators.settings import Settings
from gpexp.kernels import algebra as kernel_algebra
from gpexp.kernels import standard as kernels
from gpexp.latent import families
from gpexp.latent.binary import BinaryClassifier
from gpexp.latent.compact import CompactPosterior
from gpexp.latent.gaussian import GaussianPosterior
from gpexp.latent.joe import JoePosterior
from gpexp.latent.model import Fit

FORMAT = 2

_KERNELS = {
    kind.__name__: kind
    for kind in (
        *(kernels.RBF, kernels.Matern, *kernels.BY_NAME.values()),
        *(kernel_algebra.Sum, kernel_algebra.Product, kernel_algebra.Constant),
    )
}
_POSTERIORS: dict[str, Any] = {"ep": GaussianPosterior, "laplace": GaussianPosterior, "joe": JoePosterior}
# The type of each array, and its axes: n rows of a model, N of all, d columns, s particles, g groups,
# b bytes of a particle, u unrounded particles.
_MODEL_ARRAYS = {"rows": ("int64", "n"), "signs": ("float64", "n"), "theta": ("float64", "t")}
_POSTERIOR_ARRAYS = {
    GaussianPosterior: {"weights": ("float64", "n"), "root": ("float64", "n"), "factor": ("float64", "nn")},
    JoePosterior: {"scale": ("float64", "n"), "factor": ("float64", "nn"), "weights": ("float64", "n")},
    CompactPosterior: {
        "order": ("int64", "n"),
        "triangles": ("float64", "nn"),
        "mean": ("float64", "n"),
        "scales": ("float64", "n"),
        "particles": ("int8", "bs"),
        "weights": ("float64", "s"),
        "starts": ("int64", "g"),
        "drifts": ("float32", "ng"),
        "unrounded": ("float32", "nu"),
    },
}


def to_state(model: GPClassifier) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    """Values that JSON can hold, and named arrays. Only gpexp's own kernels can be stored so."""
    binaries = model._with_labels("storing it")
    arguments = model.get_params(deep=False) | {"kernel": _kernel_state(model.kernel)}
    if type(model) is not GPClassifier or callable(model.optimizer):
        raise ValueError("only a GPClassifier without an optimizer of its own can be stored without code")
    if isinstance(model.random_state, np.random.Generator | np.random.RandomState):
        arguments["random_state"] = None  # it has moved on since the fit
    values = {
        "format": FORMAT,
        "arguments": {name: each if name == "kernel" else _plain(each) for name, each in arguments.items()},
        "classes": [_plain(label) for label in model.classes_],
        "columns": model._columns and [_plain(name) for name in model._columns],
        "models": [_model_values(binary) for binary in binaries],
    }
    arrays = {"source": binaries[0].source}
    for index, binary in enumerate(binaries):
        posterior = binary.fit.posterior
        for owner, layout in ((binary, _MODEL_ARRAYS), (posterior, _POSTERIOR_ARRAYS[type(posterior)])):
            for name, (dtype, _) in layout.items():
                if len(array := np.asarray(getattr(owner, name), dtype)):
                    arrays[f"model{index}_{name}"] = array
    return values, arrays


def from_state(values: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> GPClassifier:
    """Any fault in them is a ValueError."""
    if (found := values.get("format") if isinstance(values, Mapping) else None) not in (1, FORMAT):
        raise ValueError(f"the classifier is in format {found!r}, and this gpexp reads up to {FORMAT}")
    try:
        return _rebuilt(values, _from_format_1(arrays) if found == 1 else arrays)
    except KeyError as error:
        raise ValueError(f"the stored classifier lacks {error}") from error
    except (TypeError, ValueError, AttributeError, IndexError, OverflowError, RecursionError) as error:
        raise ValueError(f"the stored classifier is damaged: {error}") from error


def _from_format_1(arrays: Mapping[str, np.ndarray]) -> dict[str, np.ndarray]:
    migrated = dict(arrays)
    for prefix in (name.removesuffix("particles") for name in arrays if name.endswith("particles")):
        parts = {name: arrays[prefix + name] for name in ("particles", "mean", "starts")}
        migrated |= {prefix + name: array for name, array in released.from_bytes_alone(parts).items()}
    return migrated


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    if not isinstance(value, str | int | float | None):
        raise ValueError(f"only text and numbers can be stored as labels and names, not {value!r}")
    return value


def _model_values(binary: BinaryClassifier) -> dict[str, Any]:
    fit = binary.fit
    numbers = {"log_evidence": fit.log_evidence, "standard_error": fit.standard_error, **fit.diagnostics}
    return {
        "kernel": _kernel_state(binary.kernel),
        "intercept": float(binary.intercept),
        "seed": binary.seed,
        "parameters": len(binary.theta),
        "fit": {name: float(x) if math.isfinite(x) else str(x) for name, x in numbers.items()},
    }


def _kernel_state(kernel: Any) -> dict[str, Any] | None:
    if kernel is None:
        return None
    if type(kernel) not in _KERNELS.values():
        raise ValueError(f"only gpexp's own kernels can be stored without code, not {kernel!r}")
    state: dict[str, Any] = {"kind": type(kernel).__name__}
    for name in (field.name for field in fields(kernel)):
        value = getattr(kernel, name)
        state[name] = _kernel_state(value) if name in ("k1", "k2") else np.asarray(value).tolist()
        if names := getattr(value, "names", None):
            state["names"] = [_plain(each) for each in names]
    return state


def _kernel(state: Mapping[str, Any]) -> Any:
    parameters = dict(state)
    if (kind := parameters.pop("kind")) not in _KERNELS:
        raise ValueError(f"{kind!r} is not one of gpexp's kernels")
    if names := parameters.pop("names", None):
        _require(len(names) == len(parameters["lengthscale"]), "the lengthscales do not match their names")
        parameters["lengthscale"] = kernels.NamedScales.of(parameters["lengthscale"], tuple(names))
    parts = {name: _kernel(parameters[name]) for name in ("k1", "k2") if name in parameters}
    kernel = _KERNELS[kind](**parameters | parts)
    if kind == "Constant":
        checks.positive("a constant kernel", *astuple(kernel))
    return kernel


def _require(holds: Any, fault: str) -> None:
    if not holds:
        raise ValueError(fault)


def _array(arrays: Mapping[str, np.ndarray], name: str, dtype: str, axes: str, sizes: dict[str, int]) -> Any:
    """`sizes` learns the length of each axis from the first array that has it."""
    array = np.empty(0) if sizes.get(axes) == 0 else np.asarray(arrays[name])
    _require(array.dtype == dtype, f"{name} holds {array.dtype}, not {dtype}")
    _require(array.ndim == len(axes), f"{name} has {array.ndim} axes, not {len(axes)}")
    shape = tuple(sizes.setdefault(axis, size) for axis, size in zip(axes, array.shape, strict=True))
    _require(array.shape == shape, f"{name} has shape {array.shape}, not {shape}")
    _require(np.isfinite(array).all(), f"{name} holds a value that is NaN or infinite")
    return np.array(array, order="F" if name.endswith("factor") else "C")


def _rebuilt(values: Mapping[str, Any], arrays: Mapping[str, np.ndarray]) -> GPClassifier:
    given = values["arguments"]["kernel"]
    model = GPClassifier(**{**values["arguments"], "kernel": None if given is None else _kernel(given)})
    source = _array(arrays, "source", "float64", "Nd", {})
    settings = Settings.of(model.get_params(deep=False), len(source))
    labels, columns = [_plain(label) for label in values["classes"]], values["columns"]
    classes = np.array(labels)
    _require(
        len(labels) > 1 and np.unique(classes).tolist() == labels, "its classes are not distinct and sorted"
    )
    _require(columns is None or len(columns) == source.shape[1], "its column names do not match its columns")
    in_pairs = len(labels) == 2 or model.multi_class == "one_vs_one"
    count = math.comb(len(labels), 2) if in_pairs else len(labels)
    _require(len(values["models"]) == count, f"it has {len(values['models'])} two-class models, not {count}")
    binaries = [
        _binary(stored, arrays, f"model{index}_", source, model.kernel, settings)
        for index, stored in enumerate(values["models"])
    ]
    model.n_features_in_ = source.shape[1]
    if columns and all(isinstance(name, str) for name in columns):
        model.feature_names_in_ = np.array(columns, dtype=object)
    model._adopt(binaries, classes, columns and tuple(map(_plain, columns)))
    return model


def _binary(
    stored: Any, arrays: Mapping[str, np.ndarray], prefix: str, source: Any, given: Any, settings: Settings
) -> BinaryClassifier:
    kind = _POSTERIORS.get(settings.inference.method, CompactPosterior)
    sizes = {"t": checks.whole("the number of parameters", stored["parameters"], least=0)}
    own, parts = (
        {name: _array(arrays, prefix + name, *form, sizes) for name, form in layout.items()}
        for layout in (_MODEL_ARRAYS, _POSTERIOR_ARRAYS[kind])
    )
    rows, signs, theta = own.values()
    is_row = np.isin(rows, np.arange(len(source)))
    _require(is_row.all() and len(set(rows)) == len(rows), f"{prefix}rows are not distinct training rows")
    _require(set(signs) == {-1, 1}, f"{prefix}signs are not two labels")
    _require(
        (parts["triangles" if kind is CompactPosterior else "factor"].diagonal() > 0).all(),
        "a factor is singular",
    )
    if kind is CompactPosterior:
        weights, edges = parts["weights"], np.r_[parts["starts"], sizes["s"]]
        _require(sorted(parts["order"]) == list(range(len(rows))), f"{prefix}order is not an order")
        _require((weights >= 0).all() and abs(weights.sum() - 1) < 1e-9, f"{prefix}weights do not sum to 1")
        _require(edges[0] == 0 and (np.diff(edges) > 0).all(), f"{prefix}starts do not divide the particles")
        _require(sizes["b"] == sizes["n"] + 1, f"{prefix}particles do not match the rows")
        _require(sizes["u"] % sizes["g"] == 0, f"{prefix}unrounded does not match the groups")
    kernel, intercept = _kernel(stored["kernel"]), float(checks.real_array("intercept", stored["intercept"]))
    families.covariance(kernel, source[:1])  # which checks the number of its lengthscales
    if len(theta):
        _require(
            len(theta) == len(families.family_of(given, source[rows]).bounds), "theta has another length"
        )
    numbers = {name: float(number) for name, number in stored["fit"].items()}
    fit = Fit(
        kind(intercept, **parts), numbers.pop("log_evidence"), numbers.pop("standard_error"), "", numbers
    )
    seed = checks.whole("seed", stored["seed"], least=0)
    data = source, rows, signs, settings.fit_intercept, settings.inference, seed
    return BinaryClassifier(*data, given, theta, kernel, intercept, fit)
