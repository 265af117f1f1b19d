"""A process's first trial of a cell may pay for importing or compiling. A second go then gives its time."""

import sys
from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from gpexp.pipeline.planning.cells import Cell
from gpexp.studies.calling import Variables
from gpexp.studies.cost import REPEATED_SECONDS

_COMPILING_SHARE = 0.1  # of a longer trial, above which that is made again too
_met: dict[str, list[Any]] = {}  # the user's functions of each cell, whatever its seed


def warm(compute: Callable[[int], Variables], index: int, cell: Cell, functions: list[Any]) -> Variables:
    """A repeat depends only on its number. A user's function may compile in ways that cannot be seen."""
    key = repr(
        [item for item in cell.values.items() if item[0] != "seed" and isinstance(item[1], str | int | float)]
    )
    if _met.get(key) == functions:
        return compute(index)
    modules, numba, compiling = len(sys.modules), sys.modules.get("numba.core.event"), list[float]()
    with numba.install_timer("numba:compiler_lock", compiling.append) if numba else nullcontext():
        row = compute(index)
    _met[key] = functions
    if "cpu_seconds" not in row or not (functions or compiling or len(sys.modules) > modules):
        return row
    is_unmeasured = not numba and "numba" in sys.modules
    if is_unmeasured or row["cpu_seconds"].values.sum() < max(
        REPEATED_SECONDS, sum(compiling) / _COMPILING_SHARE
    ):
        return row | {"cpu_seconds": compute(index)["cpu_seconds"]}
    return row
