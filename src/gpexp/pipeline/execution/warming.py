"""A process's first trial of a cell may pay for importing or compiling. A second go then gives its time."""

import sys
from collections.abc import Callable, Mapping
from contextlib import nullcontext
from typing import Any

from gpexp.pipeline.planning.resources import REPEATED_SECONDS

Row = dict[str, Any]

_COMPILING_SHARE = 0.1  # of a longer trial, above which that is made again too
_met: dict[str, list[Any]] = {}  # the user's functions of each cell, whatever its seed


def warm(repeat: Callable[[Mapping[str, Any], int], Row], cell: Mapping[str, Any], index: int) -> Row:
    """A repeat depends only on its number. A user's function may compile in ways that cannot be seen."""
    key = repr(
        [item for item in cell.items() if item[0] != "seed" and isinstance(item[1], str | int | float)]
    )
    functions = [record["function"] for record in cell.get("custom", {}).values() if "function" in record]
    if _met.get(key) == functions:
        return repeat(cell, index)
    modules, numba, compiling = len(sys.modules), sys.modules.get("numba.core.event"), list[float]()
    with numba.install_timer("numba:compiler_lock", compiling.append) if numba else nullcontext():
        row = repeat(cell, index)
    _met[key] = functions
    if "cpu_seconds" not in row or not (functions or compiling or len(sys.modules) > modules):
        return row
    is_unmeasured = not numba and "numba" in sys.modules
    if is_unmeasured or row["cpu_seconds"] < max(REPEATED_SECONDS, sum(compiling) / _COMPILING_SHARE):
        return row | {"cpu_seconds": repeat(cell, index)["cpu_seconds"]}
    return row
