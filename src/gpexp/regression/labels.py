"""Labelling the library's results."""

from collections.abc import Mapping
from typing import Any

import xarray as xr
from numpy.typing import ArrayLike

from gpexp.input_names import Names
from gpexp.regression.problem import RegressionProblem
from gpexp.schema import LONG_NAMES, provenance

_LONGEST_DESCRIPTION = 2000  # characters: a law in many dimensions has a long repr


def labelled(variables: Mapping[str, tuple[tuple[str, ...], ArrayLike]], **attributes: Any) -> xr.Dataset:
    """From each variable's dimensions and values. One that is named after its dimension is a coordinate."""
    named = {name: (*variable, {"long_name": LONG_NAMES[name]}) for name, variable in variables.items()}
    return xr.Dataset(named, attrs=provenance() | attributes)


def description(problem: RegressionProblem) -> dict[str, Any]:
    attributes = {"kernel": repr(problem.kernel), "inputs": repr(problem.inputs)[:_LONGEST_DESCRIPTION]}
    if not problem.is_plain:
        attributes["training_inputs"] = repr(problem.sampling)[:_LONGEST_DESCRIPTION]
    return attributes | {"noise_variance": problem.noise_variance, "dimension": problem.dimension}


def with_input_names(results: xr.Dataset, names: Names) -> xr.Dataset:
    """Along the dimension `input`, if they are text."""
    if not (names and all(isinstance(name, str) for name in names)):
        return results
    return results.assign_coords(input_name=("input", list(names), {"long_name": "name of the input"}))
