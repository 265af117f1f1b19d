"""The config's `custom` section, and the records that it adds to the studies that use it.

A record says all that a cell needs to know of one name: its source, the files behind it, their digest, and
the facts that its trial found. `where` gives the points of the grid that it holds for.
"""

import json
import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import product
from typing import Any

from gpexp.studies.common.keys import Schema, list_of, mapping, named, one_of, text
from gpexp.studies.kind import Kind, Role, deferred
from gpexp.studies.registry import KINDS

Entries = Mapping[str, Mapping[str, Any]]  # by role, and then by name

_NAME = text(
    "up to 40 letters, digits and the signs _ -, starting with a letter", r"[A-Za-z][A-Za-z0-9_-]{0,39}"
)
_FUNCTION = text("file.py:name or package.module:name", r"(.+\.py|\w+(\.\w+)*):\w+")
_examine = deferred("gpexp.pipeline.custom.trial", "examine")


def _entries(role: Role) -> Schema:
    keys = {"function": _FUNCTION, "files": list_of(text("the path of a file or a folder")), **role.data_keys}
    entry = mapping(keys, description=f"{_FUNCTION['description']}, or a mapping", shorthand="function")
    return named(f"a mapping from names to {role.name}", _NAME, entry)


_AXES = [(kind, axis, role) for kind in KINDS.values() for axis, role in kind.custom.items()]
CUSTOM = mapping({role.name: _entries(role) for _, _, role in _AXES})


def check_entries(entries: Entries) -> None:
    for kind, axis, role in _AXES:
        for name, entry in entries.get(role.name, {}).items():
            place, data = f"custom.{role.name}.{name}", [key for key in role.data_keys if key in entry]
            if name in role.reserved or _admits({**kind.axes, **kind.options}[axis], name):
                raise ValueError(f"{place}: gpexp has a {axis} of that name; choose another")
            if "function" in entry and data:
                raise ValueError(f"{place} has a function, which must return its own {data[0]}")
            if "function" not in entry and ("files" in entry or not data):
                others = [*role.data_keys][:1] * ("files" not in entry)
                raise ValueError(f"{place} needs {' or '.join(['function', *others])}")


def _admits(rule: Schema, name: str) -> bool:
    return name in rule["enum"] if "enum" in rule else bool(re.search(rule["pattern"], name))


def widened(kind: Kind, entries: Entries) -> Kind:
    """The kind with the user's names on its axes. An entry that is data needs no values to be given."""
    axes, options, required = dict(kind.axes), dict(kind.options), kind.required
    for axis, role in kind.custom.items():
        if not (own := entries.get(role.name)):
            continue
        rules = axes if axis in axes else options
        rule = rules[axis]
        if "enum" in rule:
            rules[axis] = rule | one_of([*rule["enum"], *own])
        else:
            rules[axis] = rule | {
                "pattern": rf"{rule['pattern']}|^({'|'.join(own)})$(?!\n)",
                "description": f"{', '.join(own)}, {rule['description']}",
            }
        if any("function" not in entry for entry in own.values()):
            required = tuple(key for key in required if key not in role.given)
    return replace(kind, axes=axes, options=options, required=required)


class Records:
    """Of one config. Each entry that a study uses is examined once, and the others never."""

    def __init__(self, entries: Entries) -> None:
        self._entries = entries
        self._found: dict[str, dict[str, Any]] = {}

    def add_to(self, settings: dict[str, Any], kind: Kind) -> None:
        if records := list(self._of(settings, kind)):
            settings["custom"] = records

    def _of(self, settings: Mapping[str, Any], kind: Kind) -> Iterator[dict[str, Any]]:
        for axis, role in kind.custom.items():
            is_axis = axis in kind.axes  # or else a setting, whose one value holds for the whole grid
            for name in settings[axis] if is_axis else [settings.get(axis, "")]:
                if (entry := self._entries.get(role.name, {}).get(name)) is None:
                    continue
                axes = role.given if "function" in entry else ()
                for place, point in enumerate(product(*(settings.get(key, ()) for key in axes))):
                    given = dict(zip(axes, point, strict=True))
                    if (key := json.dumps([role.name, name, given])) not in self._found:
                        self._found[key] = _examine(role, name, entry, given, not place)
                        self._check_module_names()
                    where = {axis: name, **given} if is_axis else given
                    yield {"axis": axis, "where": where, "record": self._found[key]}

    def _check_module_names(self) -> None:
        """One worker may run all of the config's code, and Python has one module of each name."""
        records = [record for record in self._found.values() if record.get("roots")]
        files = {file for record in records for file in record["files"]}
        roots = sorted({root for record in records for root in record["roots"]})
        for name in {name for record in records for name in record["modules"]}:
            paths = (
                os.path.normpath(f"{root}/{name}{end}") for root in roots for end in (".py", "/__init__.py")
            )
            if len(found := [path for path in paths if path in files]) > 1:
                raise ValueError(f"`import {name}` could mean {found[0]} or {found[1]}; rename one of them")
