"""All that the pipeline knows about a kind of study."""

from collections.abc import Callable, Mapping
from dataclasses import astuple, dataclass, field, replace
from importlib import import_module
from typing import Any, NamedTuple

from gpexp.studies.common.keys import SEED, Schema

Values = Mapping[str, Any]

SECOND = 1e10  # operations: about a fifth of what one core does in a matrix product
MB = 1e6 / 8  # doubles


@dataclass(frozen=True)
class Cost:
    """What is expected, with no margin. It decides what a batch job asks for, and never a result."""

    operations: float  # of one draw, trial or fold
    doubles: float  # at a process's peak, beyond Python, numpy and scipy
    setup: float = 0  # operations that a process does only once for a cell, such as further imports
    compiling: float = 0  # operations that a node does only once, for all cells
    results: float = 0  # doubles of one draw, trial or fold, which are held until the cell is saved

    def __add__(self, other: "Cost") -> "Cost":
        """Of a task that does both, and holds the arrays of both."""
        return Cost(*(own + its for own, its in zip(astuple(self), astuple(other), strict=True)))

    def times(self, count: float) -> "Cost":
        """Of a task that does this so often, in turn."""
        return replace(self, operations=count * self.operations)


class Tried(NamedTuple):
    """What a user's function or data turned out to be."""

    facts: Values  # for the kind's checks; they must not depend on chance
    digest: str  # of the numbers that it gave, if it gave any
    data: Any = None  # for the tasks, of an entry that has no function


@dataclass(frozen=True)
class Role:
    """A part of the config's `custom` section, whose names may stand on an axis.

    A cell that has such a name finds the function, or else the data, in `cell["custom"][axis]`.
    """

    name: str  # of the part, such as "estimators"
    parameters: tuple[str, ...]  # that the user's function takes
    # Calls the function before any cell runs, and raises ValueError if it returns the wrong thing.
    trial: Callable[..., Tried]
    given: tuple[str, ...] = ()  # axes whose values the trial gets after the function, at each of them
    is_tried_on_toy: bool = False  # and not on what the cells will give it
    reserved: tuple[str, ...] = ()  # names that are taken, besides those of the axis
    # The keys of an entry that gives data instead of a function, and what reads them.
    data_keys: Mapping[str, Schema] = field(default_factory=dict)
    read: Callable[[Values], Tried] | None = None


@dataclass(frozen=True)
class Kind:
    """The `KIND` of a folder's definition.py, which every run imports and which so loads nothing heavy.

    Beside it, tasks.py has `repeat(cell, index)` for one draw or trial and `once(cell)` for the rest of a
    cell; each returns variables by name. summary.py has `plot` and `table`, of a study's dataset.
    """

    name: str  # of the folder, and of the config's section
    axes: Mapping[str, Schema]  # the rule for one value on each; the seed is added as the last
    counts: Mapping[str, Schema]  # whole numbers that a cell's path shows, such as "trials"
    required: tuple[str, ...]
    repeat: str  # "trial", if "trials" counts them
    variables: Mapping[str, str]  # the long name of each axis and variable
    caption: str  # of the default plot
    cost: Callable[[Values], Cost]
    options: Mapping[str, Schema] = field(default_factory=dict)  # the other keys of a study
    # Options that list the values of one more axis, such as {"sizes": "n"}. Only a study that gives the
    # option has the axis. A cell has its own value under the name of the axis, and not the list.
    optional_axes: Mapping[str, str] = field(default_factory=dict)
    inner: tuple[str, ...] = ()  # dimensions within each cell, whose values `once` returns
    # How many leading axes a variable of `once` depends on, if not on all but the seed.
    depths: Mapping[str, int] = field(default_factory=dict)
    # Whether a repeat is the same however many there are, as a trial is and a fold is not. More of them then
    # reuse the earlier ones, and the tasks are not told their number.
    is_extendable: bool = True
    # Whether scores.py pools the seeds: `tally(cell)` gives numbers to add up, and `scores` their meaning.
    has_scores: bool = False
    # Raises ValueError for what the schema cannot see, and may add settings that follow from the others.
    check: Callable[[dict[str, Any]], None] = lambda settings: None
    custom: Mapping[str, Role] = field(default_factory=dict)  # by axis, or by option
    # False where the grid has a gap, which the study file fills with NaN.
    has_cell: Callable[[Values], bool] = lambda point: True
    # The values of another cell that this one is judged against, if any. `against` in scores.py takes both.
    reference: Callable[[Values], Values | None] = lambda point: None
    # Drops the settings that concern only other cells, so that changing those leaves this one alone.
    narrow: Callable[[Values], dict[str, Any]] = dict
    # Adds the contents of users' files. They are read where the run is, and travel with the tasks.
    with_data: Callable[[Values], dict[str, Any]] = dict
    # Modules that a cell's tasks import by name, which its fingerprint would otherwise miss.
    lazy_imports: Callable[[Values], tuple[str, ...]] = lambda values: ()

    @property
    def count(self) -> str:
        return f"{self.repeat}s"

    @property
    def grid(self) -> dict[str, Schema]:
        return {**self.axes, "seed": SEED}

    @property
    def long_names(self) -> dict[str, str]:
        return {"seed": "seed", self.repeat: self.repeat, **self.variables}

    def module(self, part: str) -> str:
        return f"gpexp.studies.{self.name}.{part}"


def deferred(module: str, function: str) -> Callable[..., Any]:
    """A function whose module is imported only when it is called."""
    return lambda *arguments: getattr(import_module(module), function)(*arguments)
