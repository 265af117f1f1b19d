"""What a cell asks of a batch system, from its size."""

import math
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from gpexp.experiments import curve_tasks
from gpexp.experiments.cells import CLASSIFICATION, DESIGNS, GROUND_TRUTH, LEARNING_CURVES, ORTHANT, Cell
from gpexp.experiments.user_data import with_data
from gpexp.regression.errors import errors

_OPERATIONS_A_SECOND = 1e10  # about a third of what one core does in a matrix product
_SAFETY = 3
_PROCESS_MB = 600  # Python with its libraries and compiled code
_SECONDS_A_THREAD, _MOST_THREADS = 600, 16
_SMALL_SECONDS, _SMALL_MB = 120, 2000


class Demands(NamedTuple):
    threads: int
    mem_mb: int
    runtime: int  # in minutes
    group: str | None


def demands(path: Path, attempt: int = 1) -> Demands:
    """Each further attempt doubles the memory and the time."""
    repeats, operations, floats = _size(path)
    seconds = repeats * operations / _OPERATIONS_A_SECOND
    threads = min(math.ceil(seconds / _SECONDS_A_THREAD), repeats, _MOST_THREADS)
    memory = (threads + (threads > 1)) * _PROCESS_MB + threads * math.ceil(1.5 * 8e-6 * floats)
    minutes = 1 + math.ceil(_SAFETY * math.ceil(repeats / threads) * seconds / repeats / 60)
    is_small = seconds < _SMALL_SECONDS and memory < _SMALL_MB
    return Demands(
        threads, memory * 2 ** (attempt - 1), minutes * 2 ** (attempt - 1), "small" if is_small else None
    )


@lru_cache(maxsize=2**15)
def _size(path: Path) -> tuple[int, float, float]:
    """The repeats, and the operations and the doubles that one of them takes."""
    cell = Cell.at(path)
    values = with_data(cell.values)
    if cell.kind in (LEARNING_CURVES, DESIGNS):
        sizes = curve_tasks.sizes_of(values)
        operations, floats = errors.cost(curve_tasks.problem_of(values), sizes)
        stored = cell.repeats * len(sizes) * (400 if cell.kind is DESIGNS else 20)
        return cell.repeats, operations + (2e10 if cell.kind is DESIGNS else 1e7), floats + stored
    if cell.kind in (ORTHANT, GROUND_TRUTH):
        n, samples = values["dimension"], values["samples"] * (20 if values["estimator"] == "mcmc" else 1)
        keeps_samples = cell.kind is GROUND_TRUTH or values["estimator"] == "integ"
        floats = 10 * n**2 + keeps_samples * 2 * values["samples"] * (n + 20)
        return cell.repeats, 30 * n**3 + samples * n * (2 * n + 1500) + 1e8, floats
    n = _rows(values)
    fits = 10 if cell.kind is CLASSIFICATION else len(values["beta"])
    return cell.repeats, fits * (10 * n**3 + 2e4 * n**2 + 2e9), 10 * n**2 + 2e4 * n


def _rows(values: dict[str, Any]) -> int:
    from gpexp.experiments import datasets  # loads scikit-learn

    return len(datasets.of_cell(values)[0])
