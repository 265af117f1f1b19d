"""The config's `custom` section, and the records that a study gets for all that is the user's.

A record says all that a cell needs to know of one function: its source, the files behind it, their digest,
and the facts that its trial found. `where` gives the points of the grid that it holds for.
"""

import json
import os
import re
from collections.abc import Iterator, Mapping
from itertools import product
from typing import Any

from gpexp.studies.common.keys import (
    FILES,
    FUNCTION,
    Schema,
    axes_of_any,
    distinct,
    mapping,
    named,
    one_of,
    text,
)
from gpexp.studies.experiment import SECTIONS, Experiment, deferred, definition, is_built_in
from gpexp.studies.roles import Role, name_of

Entries = Mapping[str, Mapping[str, Any]]  # by role, and then by name

_NAME = text(
    "up to 40 letters, digits and the signs _ -, starting with a letter", r"[A-Za-z][A-Za-z0-9_-]{0,39}"
)
_entry, _function, _with_files = (
    deferred(f"gpexp.pipeline.custom.trial:{name}") for name in ("of_entry", "of_function", "with_files")
)


def _roles(section: str) -> Mapping[str, Role]:
    return getattr(definition(section), "CUSTOM", {})


def _entries(role: Role) -> Schema:
    keys = {"function": FUNCTION, "files": FILES, "parameters": axes_of_any(), **role.data_keys}
    entry = mapping(keys, description=f"{FUNCTION['description']}, or a mapping", shorthand="function")
    return named(f"a mapping from names to {role.name}", _NAME, entry)


_AXES = [(section, axis, role) for section in SECTIONS for axis, role in _roles(section).items()]
CUSTOM = mapping({role.name: _entries(role) for _, _, role in _AXES})


def check_entries(entries: Entries) -> None:
    for section, axis, role in _AXES:
        for name, entry in entries.get(role.name, {}).items():
            place, data = f"custom.{role.name}.{name}", [key for key in role.data_keys if key in entry]
            if name in role.reserved or _admits(definition(section).KEYS["properties"][axis], name):
                raise ValueError(f"{place}: gpexp has a {axis} of that name; choose another")
            if "function" in entry and data:
                raise ValueError(f"{place} has a function, which must return its own {data[0]}")
            if "function" not in entry and (entry.keys() & {"files", "parameters"} or not data):
                others = [*role.data_keys][:1] * (not entry.keys() & {"files", "parameters"})
                raise ValueError(f"{place} needs {' or '.join(['function', *others])}")


def _admits(rule: Schema, name: str) -> bool:
    rule = rule["items"] if "items" in rule else rule.get("else", rule)
    return name in rule.get("enum", ()) or bool(re.search(rule.get("pattern", "(?!)"), name))


def widened(section: str, entries: Entries) -> Schema:
    """Its keys, with the user's names. An entry that is data needs no values to be given."""
    keys = definition(section).KEYS
    rules, required = dict(keys["properties"]), keys["required"]
    for axis, role in _roles(section).items():
        if own := entries.get(role.name):
            rules[axis] = _with_names(rules[axis], [*own])
            if any("function" not in entry for entry in own.values()):
                required = [key for key in required if key not in role.given]
    return keys | {"properties": rules, "required": required}


def _with_names(rule: Schema, names: list[str]) -> Schema:
    if "enum" in rule:
        return rule | one_of([*rule["enum"], *names])
    if "pattern" in rule:
        pattern = rf"{rule['pattern']}|^({'|'.join(names)})$(?!\n)"
        return rule | {"pattern": pattern, "description": f"{', '.join(names)}, {rule['description']}"}
    return rule | {key: _with_names(rule[key], names) for key in ("items", "then", "else") if key in rule}


class Records:
    """Of one config. Each entry that a study uses is examined once, and the others never."""

    def __init__(self, entries: Entries) -> None:
        self._entries = entries
        self._found: dict[str, dict[str, Any]] = {}

    def _named(self, section: str, settings: Mapping[str, Any]) -> Iterator[tuple[str, Role, str, Any]]:
        for axis, role in _roles(section).items():
            values = settings[axis] if isinstance(settings.get(axis), list) else [settings.get(axis)]
            for name in dict.fromkeys(map(name_of, values)):
                if (entry := self._entries.get(role.name, {}).get(name)) is not None:
                    yield axis, role, name, entry

    def parameters(self, section: str, settings: Mapping[str, Any]) -> dict[str, dict[str, Any]]:
        """The axes that they add. If `kernel` has a `depth`, that of `true_kernel` is `true_depth`."""
        axes: dict[str, dict[str, Any]] = {}
        for key, role, name, entry in self._named(section, settings):
            for parameter, values in entry.get("parameters", {}).items():
                axis = _axis(key, parameter, axes)
                if axis in (*definition(section).KEYS["properties"], *role.parameters, *role.optional):
                    raise ValueError(
                        f"custom.{role.name}.{name}: {section} has a {axis} already; rename that parameter"
                    )
                axes[axis] = {"of": key, "values": distinct([*axes.get(axis, {}).get("values", ()), *values])}
        return axes

    def of_names(self, section: str, settings: Mapping[str, Any]) -> Iterator[dict[str, Any]]:
        for axis, role, name, entry in self._named(section, settings):
            listed = entry.get("parameters", {})
            axes = [key for key in role.given if key in settings and "function" in entry]
            for values, (place, point) in product(
                product(*listed.values()), enumerate(product(*(settings[key] for key in axes)))
            ):
                parameters, given = (
                    dict(zip(listed, values, strict=True)),
                    dict(zip(axes, point, strict=True)),
                )
                if (key := json.dumps([role.name, name, given, parameters])) not in self._found:
                    self._add(key, _entry(role, name, entry, given, parameters, twice=not place))
                where = {
                    _axis(axis, each, settings.get("parameters", {})): v for each, v in parameters.items()
                }
                yield {"axis": axis, "where": {axis: name, **given, **where}, "record": self._found[key]}

    def of_functions(self, experiment: Experiment, files: list[str]) -> Iterator[dict[str, Any]]:
        """Those that make its numbers. A file that a value names concerns only the cells with that value."""
        sources = [source for source in (experiment.function, *experiment.once) if not is_built_in(source)]
        for source in sources:
            self._add(source, record := _function(experiment, source, files))
            yield {"axis": source, "where": {}, "record": record}
        points = [{axis: value} for axis, values in experiment.grid.items() for value in values]
        for where in [{}, *points] if sources else ():
            if own := _with_files(record, where or experiment.arguments):
                yield {"axis": f"the files in {''.join(where) or 'arguments'}", "where": where, "record": own}

    def _add(self, key: str, record: dict[str, Any]) -> None:
        """One worker may run all of the config's code, and Python has one module of each name."""
        self._found[key] = record
        records = [record for record in self._found.values() if record.get("roots")]
        files = {file for record in records for file in record["files"]}
        roots = sorted({root for record in records for root in record["roots"]})
        for name in {name for record in records for name in record["modules"]}:
            paths = (
                os.path.normpath(f"{root}/{name}{end}") for root in roots for end in (".py", "/__init__.py")
            )
            if len(found := [path for path in paths if path in files]) > 1:
                raise ValueError(f"`import {name}` could mean {found[0]} or {found[1]}; rename one of them")


def _axis(key: str, parameter: str, axes: Mapping[str, Mapping[str, Any]]) -> str:
    is_taken = parameter in axes and axes[parameter]["of"] != key
    return f"{key.partition('_')[0]}_{parameter}" if is_taken else parameter
