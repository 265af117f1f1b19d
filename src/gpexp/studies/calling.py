"""How a study's function is called, and what it may return."""

import copy
import dataclasses
import inspect
import re
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np

from gpexp.streams import cell_stream
from gpexp.studies.experiment import Values

_NAME = re.compile(r"\w([^/\x00-\x1f\x7f]{0,200}[^/\s])?")  # what netCDF takes


class Variable(NamedTuple):
    """One whose only dimension has its own name is a coordinate."""

    dimensions: tuple[str, ...]
    values: np.ndarray
    attributes: Values


Variables = dict[str, Variable]


def taken(function: Callable[..., Any], arguments: Iterable[str], offered: Iterable[str] = ()) -> list[str]:
    """Of these names, those that it has a parameter for. `**keywords` takes none that is only `offered`."""
    parameters = inspect.signature(function).parameters.values()
    named = {each.name for each in parameters if each.kind in (each.POSITIONAL_OR_KEYWORD, each.KEYWORD_ONLY)}
    takes_all, offered = any(each.kind == each.VAR_KEYWORD for each in parameters), list(offered)
    names = dict.fromkeys([*arguments, *offered])
    return [name for name in names if name in named or (takes_all and name not in offered)]


def call(function: Callable[..., Any], arguments: Values) -> Any:
    return function(
        **{name: arguments[name] for name in taken(function, arguments, ["seed"] * ("seed" in arguments))}
    )


def repeater(
    function: Callable[..., Any], arguments: Values, repeat: str, point: Values, is_own: bool
) -> Callable[[int], Variables]:
    """Of a repeat's number. A user's function may change its arguments, or draw from numpy's global state."""
    names = taken(function, arguments, ("seed", "rng", repeat))

    def compute(index: int) -> Variables:
        given = {**(copy.deepcopy(arguments) if is_own else arguments), repeat: index}
        if is_own or "rng" in names:
            given["rng"], other = cell_stream(arguments, repeat=index).spawn(2)
        if is_own:
            np.random.seed(other.integers(2**32, size=4))  # noqa: NPY002
        returned = function(**{name: given[name] for name in names})
        return apart_from(variables_of(returned), {**point, repeat: index})

    return compute


def computed_once(function: Callable[..., Any], arguments: Values, point: Values) -> Variables:
    """Each variable notes the arguments that the function takes."""
    takes = {"takes": " ".join(taken(function, arguments, ["seed"]))}
    found = apart_from(variables_of(call(function, arguments)), point).items()
    return {
        k: v if v.dimensions == (k,) else v._replace(attributes={**v.attributes, **takes}) for k, v in found
    }


def along(arrays: Values, *dimensions: str) -> dict[str, Any]:
    """Each with as many of these dimensions as it has."""
    return {name: (dimensions[: np.ndim(values)], values) for name, values in arrays.items()}


def variables_of(returned: Any) -> Variables:
    """From a number, a Dataset, or a dict whose values may be `(dimensions, array)` as in a Dataset.

    None, or an empty array, counts as not returned.
    """
    variables: Variables = {}
    for name, value in _named(returned).items():
        if hasattr(value, "to_xarray") and value.ndim == 1:  # a Series
            value = value.rename_axis(
                [each or f"{name}_{k}" for k, each in enumerate(value.index.names)]
            ).to_xarray()
        if hasattr(value, "dims") and hasattr(value, "coords"):  # a DataArray
            variables |= {key: _variable(key, found) for key, found in value.coords.items()}
        if value is not None:
            variables[name] = _variable(name, value)
    sizes: dict[str, int] = {}
    for name, (dimensions, values, _) in variables.items():
        for dimension, size in zip(dimensions, values.shape, strict=True):
            if sizes.setdefault(dimension, size) != size:
                raise ValueError(
                    f"it returned {size} values of {name} along {dimension}, not {sizes[dimension]}"
                )
    return {name: variable for name, variable in variables.items() if variable.values.size}


def _named(returned: Any) -> Values:
    if hasattr(returned, "columns"):  # a data frame
        returned = returned.rename_axis([name or "row" for name in returned.index.names]).to_xarray()
    if hasattr(returned, "data_vars"):
        return returned.variables
    if hasattr(returned, "dims"):
        return {returned.name or "value": returned}
    if hasattr(returned, "_asdict"):
        return returned._asdict()
    if dataclasses.is_dataclass(returned):
        return {field.name: getattr(returned, field.name) for field in dataclasses.fields(returned)}
    if hasattr(returned, "keys"):
        return dict(returned)
    if returned is None or isinstance(returned, str | tuple):
        raise ValueError(
            f'it must return a dict such as {{"error": 0.1}}, a number or a Dataset, not {returned!r:.60}'
        )
    return {"value": returned}


def _variable(name: Any, value: Any) -> Variable:
    dimensions, attributes = getattr(value, "dims", None), getattr(value, "attrs", {})
    if isinstance(value, tuple) and len(value) in (2, 3) and isinstance(value[0], str | tuple | list):
        names = (value[0],) if isinstance(value[0], str) else tuple(value[0])
        if all(isinstance(each, str) for each in names) and len(names) == _array(name, value[1]).ndim:
            dimensions, value, attributes = names, *(*value, {})[1:3]
    values = _array(name, value)
    dimensions = tuple(f"{name}_{k}" for k in range(values.ndim)) if dimensions is None else tuple(dimensions)
    for each in (name, *dimensions):
        if not (isinstance(each, str) and _NAME.fullmatch(each)):
            raise ValueError(
                f"it returned the name {each!r}; give text that starts with a letter, and has no /"
            )
    return Variable(
        dimensions, values, {k: str(attributes[k]) for k in ("long_name", "units") if k in attributes}
    )


def _array(name: Any, value: Any) -> np.ndarray:
    """A copy, of text, booleans, whole numbers or floats."""
    with suppress(TypeError, ValueError):
        array = np.asarray(value.astype(float).filled(np.nan) if np.ma.is_masked(value) else value)
        if array.dtype.kind in "OT":
            is_text = all(isinstance(each, str) for each in array.flat)
            array = np.array(array.tolist(), dtype=str if is_text else float)
        if array.dtype.kind in "Ubiuf":
            is_whole = array.dtype.kind in "iu" and np.can_cast(array.dtype, int)
            return np.array(array, None if array.dtype.kind in "Ub" else int if is_whole else float)
    shown = " ".join(repr(value).split())
    raise ValueError(f"it returned {shown:.60} as {name}, which must be real numbers or text")


def apart_from(variables: Variables, point: Mapping[str, Any]) -> Variables:
    """Without those that only repeat the value of an axis. No other may have the name of one."""
    for name, (dimensions, values, _) in variables.items():
        is_echo = name in point and name not in dimensions and np.all(values.astype(object) == point[name])
        if clash := [each for each in (*dimensions, *[name] * (not is_echo)) if each in point]:
            raise ValueError(f"it returned {clash[0]}, which is the name of an axis of the study; rename one")
    return {name: variable for name, variable in variables.items() if name not in point}
