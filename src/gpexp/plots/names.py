"""What figures and printed tables call the values on an axis. Names that users chose stay as they are."""

import re
from collections.abc import Sequence
from typing import Any

import xarray as xr

_SYMBOLS = {"lengthscale": "λ", "dimension": "D", "noise_variance": "σ²", "alpha": "α", "beta": "β"}
_SYMBOLS |= {
    "true_lengthscale": "true λ",
    "true_noise_variance": "true σ²",
    "training_inputs": "training inputs",
}
_SYMBOLS |= dict.fromkeys(("true_kernel", "true_function"), "truth")
_SELF_EXPLAINING = ("kernel", "truth", "problem", "estimator", "design", "classifier", "study")
_SPACED = (
    *("one_factor", "random_walk", "up_down", "markov_probit", "near_one", "narrow_training"),
    *("wide_training", "random_forest", "extra_trees", "gradient_boosting", "rational_quadratic"),
)
_NAMES = {
    "monte_carlo": "plain Monte Carlo",
    "gp_ep": "GP by EP",
    "gp_laplace": "GP by Laplace",
    "gp_joe": "GP by Joe",
    "naive_bayes": "naive Bayes",
    "knn": "k-NN",
    "latin_hypercube": "Latin hypercube",
    "scipy": "SciPy",
    **{
        word: word.upper() for word in ("rbf", "integ", "smc", "ep", "mcmc", "gp", "lda", "qda", "svm", "mlp")
    },
    **{word: word.title() for word in ("genz", "joe", "laplace")},
    **{words: words.replace("_", " ") for words in _SPACED},
}


def name(key: str) -> str:
    key = re.sub(r"^matern(\d+/2)$", r"Matérn \1", re.sub(r"^bessel(\d+)$", r"Bessel order \1", key))
    return _NAMES.get(key, key)


def smoothness(kernel: str) -> str:
    """A kernel's name as users outside the paper know it."""
    order = re.fullmatch(r"bessel(\d+)", kernel)
    return name(f"matern{2 * int(order[1]) - 1}/2" if order else kernel)


def value_of(axis: str, value: Any) -> str:
    if type(value) in (int, float):
        return f"{value:{'g' if isinstance(value, float) else ','}}"
    return name(str(value)) if axis in (*_SELF_EXPLAINING, "true_kernel") else str(value)


def label(results: xr.Dataset, axes: Sequence[str]) -> str:
    """The values that these axes have in a selection, where it has kept them."""
    parts = []
    for axis in (axis for axis in axes if axis in results.coords):
        value = results[axis].item()
        if isinstance(value, str) and axis in (*_SELF_EXPLAINING, "dataset"):
            parts.append(value_of(axis, value))
        elif axis == "samples" and type(value) is int:
            parts.append(f"{value:,} samples")
        else:
            counts_variables = axis == "dimension" and not {"problem", "estimator"}.isdisjoint(results.coords)
            symbol = "N" if counts_variables else _SYMBOLS.get(axis, axis)
            parts.append(f"{symbol}{':' if isinstance(value, str) else ' ='} {value_of(axis, value)}")
    return ", ".join(parts)
