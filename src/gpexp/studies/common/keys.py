"""The parts from which the config's JSON schema is built.

Each description completes the sentence "… must be", which is how errors are reported.
"""

import difflib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

Schema = dict[str, Any]


def whole(least: int, most: int, **more: Any) -> Schema:
    description = f"a whole number from {_short(least)} to {_short(most)}"
    return {"description": description, "type": "integer", "minimum": least, "maximum": most, **more}


def number(least: float, most: float, **more: Any) -> Schema:
    description = f"a number from {_short(least)} to {_short(most)}"
    return {"description": description, "type": "number", "minimum": least, "maximum": most, **more}


def _short(value: float) -> str:
    mantissa, _, exponent = f"{value:.0e}".partition("e")
    is_round = float(f"{value:.0e}") == value and not -3 < int(exponent) < 6
    return f"{mantissa}e{int(exponent)}" if is_round else f"{value:,}"


def text(description: str, pattern: str | None = None, **more: Any) -> Schema:
    matching = {"pattern": rf"^({pattern})$(?!\n)"} if pattern else {}
    return {"description": description, "type": "string", **matching, **more}


def one_of(names: Iterable[str], **more: Any) -> Schema:
    known = list(names)
    return {"description": f"one of {', '.join(known)}", "enum": known, **more}


def list_of(item: Schema, **more: Any) -> Schema:
    """A single value stands for a list of one."""
    return {
        "description": "a value or a list of values",
        "type": "array",
        "minItems": 1,
        "items": item,
        **more,
    }


def set_of(item: Schema) -> Schema:
    """A list that loses its repeats, and is sorted if it holds numbers."""
    return list_of(item, distinct=True) | ({"default": [item["default"]]} if "default" in item else {})


def one_or_set_of(item: Schema) -> Schema:
    """A setting that a list turns into an axis."""
    return {"if": {"type": "array"}, "then": set_of(item), "else": item}


def axes_of_any() -> Schema:
    return named("a mapping from parameters to their values", PARAMETER, set_of(ANY))


def study(axes: Mapping[str, Schema], others: Mapping[str, Schema], required: Iterable[str]) -> Schema:
    """From the rule for one value on each axis, and those of the other keys."""
    return mapping(
        {**{axis: set_of(rule) for axis, rule in {**axes, "seed": SEED}.items()}, **others}, required
    )


def mapping(keys: Mapping[str, Schema], required: Iterable[str] = (), **more: Any) -> Schema:
    return {
        "description": "a mapping of settings",
        "type": "object",
        "additionalProperties": False,
        "required": list(required),
        "properties": dict(keys),
        **more,
    }


def named(description: str, name: Schema, entry: Schema) -> Schema:
    """A mapping whose keys the user chooses."""
    return {
        "description": description,
        "type": "object",
        "propertyNames": name,
        "additionalProperties": entry,
    }


def suggest(word: str, known: Iterable[str]) -> str:
    close = difflib.get_close_matches(word, list(known), n=1)
    return f"did you mean {close[0]!r}?" if close else f"choose from {', '.join(known)}"


def spelled(value: Any) -> str:
    """Text as it is, a mapping by its `label` if it has one, and all else as in JSON."""
    value = value.get("label", value) if isinstance(value, Mapping) else value
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def distinct(values: Sequence[Any]) -> list[Any]:
    """Without repeats; and sorted, if they are numbers."""
    if all(type(value) in (int, float) for value in values):
        return sorted(dict.fromkeys(values))
    return list({json.dumps(value, sort_keys=True): value for value in values}.values())


def labels(values: Sequence[Any]) -> Sequence[Any]:
    """An axis as a coordinate, which holds either numbers, booleans or text."""
    sorts = {*map(type, values)}
    if sorts == {bool} or (sorts <= {int, float} and all(type(v) is float or abs(v) < 2**63 for v in values)):
        return values
    return [*map(spelled, values)]


def texts_in(value: Any) -> Iterator[str]:
    if isinstance(value, str):
        yield value
    elif isinstance(value, Mapping | list):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from texts_in(item)


ANY: Schema = {"description": "any value but NaN", "any": True, "not": {"const": ".nan"}}
PARAMETER = text("the name of a parameter in Python", r"[^\W\d]\w{0,59}")
FUNCTION = text("file.py:name or package.module:name", r"(.+\.py|\w+(\.\w+)*):\w+")
FILES = list_of(text("the path of a file or a folder"))
SEED = whole(0, 2**63 - 1, default=0, description="a whole number from 0 to 2^63 - 1")
REPEATS = whole(1, 100_000, default=100)
BOOLEAN: Schema = {"description": "true or false", "type": "boolean"}
_CELLS = list_of({"description": "a text or a number", "type": ["string", "number"]})
# How to read a file, where it can be read in two ways: the commands' flags of the same names.
HINTS = {
    "decimal": one_of(".,"),
    "separator": text("one character, tab or space", r'[^"\r\n]|tab|space'),
    "header": whole(0, 10**6, description="the number of a line, or none", words={"none": 0}),
    "row_names": BOOLEAN | {"description": "yes or no"},
    "sheet": text("the name of a sheet"),
    "encoding": text("the name of an encoding, such as cp1251"),
    "by_position": BOOLEAN | {"description": "yes or no"},
    "not_missing": _CELLS,
}
COLUMNS = list_of(text("the name of a column"))
TABLE_FILE = {
    "path": text("the path of a table"),
    "ignore": COLUMNS,
    "numeric": COLUMNS,
    "totals": one_of(("drop", "keep")),
    "missing": one_of(("drop",)),
    "missing_value": _CELLS,
    **HINTS,
}
