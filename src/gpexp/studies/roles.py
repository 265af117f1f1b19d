"""How a user's name, from the config's `custom` section, stands in for one of gpexp's."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from gpexp.studies.common.keys import Schema
from gpexp.studies.experiment import Values


class Own(NamedTuple):
    """What a study's function gets in the place of such a name."""

    value: Any  # as the config has it
    record: Values  # with the facts that its trial found
    function: Any = None  # with its parameters set; only in a task, and not in a check or a cost
    data: Any = None  # of an entry that has no function, once the study has loaded it


class Tried(NamedTuple):
    """What a user's function or data turned out to be."""

    facts: Values  # for the section's checks; they must not depend on chance
    digest: str = ""  # of the numbers that it gave, if it gave any
    data: Any = None


@dataclass(frozen=True)
class Role:
    name: str  # of the part of `custom`, such as "estimators"
    parameters: tuple[str, ...]  # that the user's function takes
    # Calls the function before any cell runs, and raises ValueError if it returns the wrong thing.
    trial: Callable[..., Tried]
    given: tuple[str, ...] = ()  # axes whose values the trial gets after the function, at each of them
    optional: tuple[str, ...] = ()  # keywords that it may take; the record lists those that it `takes`
    is_tried_on_toy: bool = False  # and not on what the cells will give it
    reserved: tuple[str, ...] = ()  # names that are taken, besides those of the axis
    # The keys of an entry that gives data instead of a function, and what reads them.
    data_keys: Mapping[str, Schema] = field(default_factory=dict)
    read: Callable[[Values], Tried] | None = None


def written(argument: Any) -> Any:
    return argument.value if isinstance(argument, Own) else argument


def name_of(value: Any) -> Any:
    """A law's name stands where the path of a file would."""
    return value.get("path") if isinstance(value, Mapping) else value
