"""Parts of a result, such as repeats or cells, side by side. What a part lacks is NaN."""

import math
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from gpexp.studies.calling import Variable, Variables
from gpexp.studies.experiment import Values

# A coordinate with more values than this, and than so many times those of any call, is as good as random.
_MANY, _MOST_GROWTH = 1000, 20
LONGEST = "longest"  # the attribute in which a joined coordinate remembers that number


class Column(NamedTuple):
    dimensions: tuple[str, ...]
    dtype: np.dtype
    attributes: Values
    has_gaps: bool

    @property
    def missing(self) -> Any:
        return "" if self.dtype.kind == "O" else np.nan if self.has_gaps else 0


class Layout:
    """The parts do not overlap along the `outer` dimensions, which come first.

    A variable has every dimension that any part gives it, and is constant along those that a part does not.
    """

    def __init__(self, parts: Iterable[Variables], outer: Sequence[str]) -> None:
        self.sizes: dict[str, int] = defaultdict(int)
        labels: dict[str, dict[Any, Variable]] = defaultdict(dict)
        forms: dict[str, Counter[tuple[Any, ...]]] = defaultdict(Counter)
        attributes: dict[str, Values] = {}
        for part in parts:
            for name, variable in part.items():
                dimensions, values, own = variable
                if dimensions == (name,):
                    labels[name].setdefault(_key(values), variable)
                else:
                    dtype = np.dtype(object) if values.dtype.kind in "UO" else values.dtype
                    forms[name][dimensions, values.shape, dtype] += 1
                    attributes.setdefault(name, own)
        for dimensions, shape, _ in (form for each in forms.values() for form in each):
            self.sizes |= {
                key: max(self.sizes[key], size) for key, size in zip(dimensions, shape, strict=True)
            }
        self.coordinates = {
            name: self._union(name, [*each.values()], name in outer) for name, each in labels.items()
        }
        self.sizes |= {name: len(variable.values) for name, variable in self.coordinates.items()}
        if clash := forms.keys() & self.sizes.keys():
            raise ValueError(f"{min(clash)} is returned both as a dimension and as a variable; rename one")
        self.columns = {
            name: self._column(name, each, outer, attributes[name]) for name, each in forms.items()
        }
        self._places = {
            name: {label: place for place, label in enumerate(self.coordinates[name].values.tolist())}
            for name, each in labels.items()
            if len(each) > 1
        }

    def _union(self, name: str, variants: list[Variable], is_outer: bool) -> Variable:
        first, arrays = variants[0], [variant.values for variant in variants]
        if len(arrays) > 1:
            is_text = _is_text(name, [array.dtype for array in arrays])
            if any(len({*array.tolist()}) < len(array) or (array != array).any() for array in arrays):
                raise ValueError(
                    f"the values of {name} differ between calls, so none may be NaN or come twice"
                )
            every = np.concatenate(arrays)
            first = first._replace(values=np.array([*dict.fromkeys(every)]) if is_text else np.unique(every))
            longest = max(variant.attributes.get(LONGEST, len(variant.values)) for variant in variants)
            first = first._replace(attributes={**first.attributes, LONGEST: longest})
            if not is_outer and len(first.values) > max(_MANY, _MOST_GROWTH * longest):
                raise ValueError(
                    f"few calls share a value of {name}; return it as a variable, not a coordinate"
                )
        if len(first.values) < self.sizes[name]:
            raise ValueError(f"some calls return the coordinate {name} and others do not; always return it")
        return first

    def _column(
        self, name: str, forms: Counter[tuple[Any, ...]], outer: Sequence[str], attributes: Values
    ) -> Column:
        named = [dimension for dimensions, _, _ in forms for dimension in dimensions]
        order = tuple(dict.fromkeys([*(dimension for dimension in outer if dimension in named), *named]))
        filled = 0
        for (dimensions, shape, _), count in forms.items():
            filled += count * math.prod(
                [*shape, *(self.sizes[key] for key in order if key not in dimensions)]
            )
        has_gaps, dtypes = filled < math.prod(map(self.sizes.__getitem__, order)), [form[2] for form in forms]
        dtype = np.dtype(object) if _is_text(name, dtypes) else np.result_type(*dtypes, *[float] * has_gaps)
        return Column(order, dtype, attributes, has_gaps)

    def blocks(self, part: Variables) -> Iterator[tuple[str, tuple[slice, ...], np.ndarray]]:
        """Each variable of a part, with the block that it fills."""
        places = {
            name: [known[label] for label in part[name].values.tolist()]
            for name, known in self._places.items()
            if name in part
        }
        for name, (dimensions, values, _) in part.items():
            if (column := self.columns.get(name)) is None:
                continue
            values = values.transpose(
                [dimensions.index(key) for key in column.dimensions if key in dimensions]
            )
            values, index = values.astype(column.dtype, copy=False), []
            for axis, dimension in enumerate(column.dimensions):
                if dimension not in dimensions:
                    values = np.repeat(np.expand_dims(values, axis), self.sizes[dimension], axis)
                at = (
                    places[dimension]
                    if dimension in places.keys() & dimensions
                    else range(values.shape[axis])
                )
                index.append(span := slice(min(at), max(at) + 1))
                if isinstance(at, list) and at != [*range(span.start, span.stop)]:
                    shape = (*values.shape[:axis], span.stop - span.start, *values.shape[axis + 1 :])
                    own, values = values, np.full(shape, column.missing, column.dtype)
                    np.moveaxis(values, axis, 0)[np.subtract(at, span.start)] = np.moveaxis(own, axis, 0)
            yield name, tuple(index), values


def within(variables: Variables, at: Values) -> Variables:
    """With these outer dimensions, each of one value."""
    placed = {dimension: Variable((dimension,), np.array([value]), {}) for dimension, value in at.items()}
    for name, variable in variables.items():
        dimensions, values, attributes = variable
        inside = Variable((*at, *dimensions), values[(None,) * len(at)] if at else values, attributes)
        placed[name] = variable if dimensions == (name,) else inside
    return placed


def joined(parts: Sequence[Variables], repeat: str) -> Variables:
    layout, arrays = Layout(parts, [repeat]), {}
    for name, column in layout.columns.items():
        arrays[name] = np.full([layout.sizes[key] for key in column.dimensions], column.missing, column.dtype)
    for part in parts:
        for name, index, values in layout.blocks(part):
            arrays[name][index] = values if index else values[()]
    columns = layout.columns.items()
    return layout.coordinates | {
        name: Variable(c.dimensions, arrays[name], c.attributes) for name, c in columns
    }


def first(variables: Variables, repeat: str, count: int) -> Variables:
    """So many repeats of a cell."""
    return {
        name: variable._replace(values=variable.values[:count]) if repeat in variable.dimensions else variable
        for name, variable in variables.items()
    }


def _key(values: np.ndarray) -> Any:
    return tuple(values.tolist()) if values.dtype.kind in "UO" else (values.dtype.kind, values.tobytes())


def _is_text(name: str, dtypes: list[np.dtype]) -> bool:
    if len(sorts := {dtype.kind in "UO" for dtype in dtypes}) > 1:
        raise ValueError(
            f"{name} is text in some calls and a number in others; return None where it has no value"
        )
    return sorts.pop()
