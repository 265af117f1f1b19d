"""The parts from which the config's JSON schema is built.

Each description completes the sentence "… must be", which is how errors are reported.
"""

import difflib
from collections.abc import Iterable, Mapping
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
