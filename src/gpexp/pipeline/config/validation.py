"""Values as they were written → values as the schema wants them, or one line that says what is wrong."""

import math
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

import jsonschema

from gpexp.pipeline.config.reading import Quoted
from gpexp.studies.common.keys import Schema, distinct, suggest

_BOOLEANS = {"true": True, "yes": True, "false": False, "no": False}


def validated(raw: Any, schema: Schema) -> Any:
    settings = _normalise(raw, schema)
    errors = jsonschema.Draft202012Validator(schema).iter_errors(settings)
    # A misspelt key is also a missing one, and the first is the better thing to say.
    if error := min(errors, key=lambda error: error.validator != "additionalProperties", default=None):
        raise ValueError(_describe(error))
    return settings


def _normalise(value: Any, schema: Any) -> Any:
    """Apply the schema's defaults, make lists of single values, and give each number one spelling.

    A known key whose value is null counts as not given. Any other null stays, for the schema to refuse.
    """
    schema = schema if isinstance(schema, dict) else {}
    schema = schema.get("then" if isinstance(value, list) else "else", schema)
    if schema.get("any"):
        return _typed(value)
    if isinstance(value, Quoted) and not schema.get("items", {}).get("any"):
        value = str(value)
    expected = schema.get("type")
    if expected == "object" and type(value) in (str, int, float) and "shorthand" in schema:
        value = {schema["shorthand"]: str(value)}
    if expected == "object" and isinstance(value, list) and "shorthand_for_lists" in schema:
        value = {schema["shorthand_for_lists"]: value}
    if isinstance(expected, list):  # a number, or lists of them to some depth
        return (
            [_normalise(item, schema.get("items")) for item in value]
            if isinstance(value, list)
            else _normalise(value, {"type": expected[0]})
        )
    if expected == "object" and isinstance(value, Mapping):
        known = schema.get("properties", {})
        defaults = {
            key: _normalise(rule["default"], rule) for key, rule in known.items() if "default" in rule
        }
        given = {
            str(k): _normalise(v, known.get(k, schema["additionalProperties"]))
            for k, v in value.items()
            if v is not None or k not in known
        }
        return defaults | given
    if expected == "array":
        items = [
            _normalise(item, schema["items"]) for item in (value if isinstance(value, list) else [value])
        ]
        return distinct(items) if schema.get("distinct") else items
    if expected == "boolean" and isinstance(value, str):
        return _BOOLEANS.get(value.lower(), value)
    if isinstance(value, str) and expected and value in schema.get("words", ()):
        return schema["words"][value]
    if expected in ("number", "integer") and type(value) in (str, int, float):
        return _number(str(value), whole=expected == "integer")
    return value


def _typed(value: Any) -> Any:
    """Where the schema does not say. 8 and 1e3 are whole numbers, 8.0 is not, and 007 is text."""
    if isinstance(value, list):
        return [*map(_typed, value)]
    if isinstance(value, Mapping):
        return {str(key): _typed(item) for key, item in value.items()}
    if not isinstance(value, Quoted) and str(value).lower() in ("nan", ".nan"):
        return ".nan"
    if type(value) is not str:
        return value if isinstance(value, int | float | None) else str(value)
    if re.fullmatch(r"[-+]?(0|[1-9][0-9]*)", value):
        return int(value)
    if re.fullmatch(
        r"[-+]?((0|[1-9][0-9]*)(\.[0-9]*)?|\.[0-9]+)(e[-+]?[0-9]+)?|[-+]?\.?inf", value, re.IGNORECASE
    ):
        number = float(value.lower().replace(".inf", "inf")) + 0.0
        return int(number) if "." not in value and number.is_integer() and abs(number) < 2**53 else number
    return _BOOLEANS.get(value.lower(), value)


def _number(text: str, *, whole: bool) -> int | float | str:
    """Text that is not a finite number is returned as it is, for the schema to refuse."""
    with suppress(ValueError):
        if math.isfinite(number := float(text)):
            if whole and number.is_integer():
                return int(text) if text.isdigit() else int(number)
            return number + 0.0  # −0 is 0
    return text


def _describe(error: jsonschema.ValidationError) -> str:
    place = ".".join(part for part in error.absolute_path if isinstance(part, str))
    schema: Any = error.schema
    instance: Any = error.instance
    if error.validator == "additionalProperties":
        key = next(key for key in instance if key not in schema["properties"])
        return f"unknown key {key!r}{f' in {place}' if place else ''}; {suggest(key, schema['properties'])}"
    if error.validator == "required":
        return f"{place} needs {' and '.join(key for key in schema['required'] if key not in instance)}"
    if error.validator == "enum" and instance is not None:
        return f"{place}: {instance!r} is unknown; {suggest(str(instance), schema['enum'])}"
    subject = place or "the config"
    if "propertyNames" in error.schema_path:
        subject = f"a {'name' if '.' in place else 'study name'} in {place}"
    given = "empty" if instance in ("", [], None) else repr(instance)
    return f"{subject} must be {schema['description']}, not {given}"
