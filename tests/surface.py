"""What programs can depend on, as plain data, and the ways in which a later version breaks it."""

import argparse
import dataclasses
import inspect
from functools import cached_property

import gpexp
from gpexp import cli

_BY_POSITION = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


def parameters(function):
    try:
        found = inspect.signature(function).parameters.values()
    except ValueError:  # a warning has the constructor of a built-in
        return {}
    return {
        p.name: {
            "position": index if p.kind.name in _BY_POSITION else None,
            "default": None if p.default is p.empty else repr(p.default),
            "required": p.default is p.empty and not p.kind.name.startswith("VAR_"),
            "by_name": p.kind.name != "POSITIONAL_ONLY",
        }
        for index, p in enumerate(found)
    }


def _members(cls):
    """Fields, properties and methods, but not those that come from another library."""
    found = {field.name: {} for field in dataclasses.fields(cls)} if dataclasses.is_dataclass(cls) else {}
    for name, member in inspect.getmembers(cls):
        if isinstance(member, property | cached_property):
            found[name] = {}
        elif inspect.isroutine(member) and (getattr(member, "__module__", "") or "").startswith("gpexp"):
            found[name] = parameters(member)
    return {name: entry for name, entry in found.items() if name == "__call__" or not name.startswith("_")}


def library():
    found = {}
    for name in gpexp.__all__:
        found[name] = parameters(public := getattr(gpexp, name))
        if inspect.isclass(public):
            found |= {f"{name}.{member}": entry for member, entry in _members(public).items()}
    estimate = type(gpexp.orthant_probability([[1.0]]))
    return found | {
        f"Estimate.{name}": {} for name in _members(estimate) if not callable(getattr(estimate, name, 0))
    }


def commands(parser=None, name="gpexp"):
    found, positions = {name: {}}, iter(range(100))
    for action in (parser or cli._parser())._actions:
        if isinstance(action, argparse._SubParsersAction):
            for command, child in action.choices.items():
                found |= commands(child, f"{name} {command}")
            continue
        for flag in action.option_strings or [f"argument {next(positions)}"]:
            found[name][flag] = {
                "values": action.nargs,
                "repeats": isinstance(action, argparse._AppendAction),
                "default": str(action.default),
                "required": action.required,
                "choices": action.choices and list(action.choices),
            }
    return found


def breaks(old, new):
    """A line for each removal or change. What is only added or loosened breaks nothing."""
    for name, arguments in old.items():
        if name not in new:
            yield f"{name} is gone"
            continue
        for argument, now in new[name].items():
            if now["required"] and argument not in arguments:
                yield f"{name} now needs {argument}"
        for argument, then in arguments.items():
            if (now := new[name].get(argument)) is None:
                yield f"{name} has lost {argument}"
                continue
            for fact in then:
                if not _is_kept(fact, then, now):
                    yield f"{name}: {fact} of {argument} was {then[fact]}, and is {now[fact]}"


def _is_kept(fact, then, now):
    old, new = then[fact], now[fact]
    if fact == "choices":
        return new is None or (old is not None and set(old) <= set(new))
    is_looser = {
        "position": old is None,
        "default": then["required"],
        "required": not new,
        "by_name": new,
        "repeats": new,
    }
    return old == new or is_looser.get(fact, False)
