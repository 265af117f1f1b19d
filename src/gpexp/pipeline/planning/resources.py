"""What a cell asks of a batch system, from its size."""

import math
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from gpexp.pipeline.planning.cells import Cell

_OPERATIONS_A_SECOND = 1e10  # about a third of what one core does in a matrix product
_SAFETY = 3
_PROCESS_MB = 600  # Python with its libraries and compiled code
_SNAKEMAKE_MB = 2 * 200  # a batch job starts Snakemake, which starts it again for each step
_SECONDS_A_THREAD, _MOST_THREADS = 600, 16
_SMALL_SECONDS, _SMALL_MB = 120, 2000


class Demands(NamedTuple):
    threads: int
    mem_mb: int
    runtime: int  # in minutes
    group: str | None


def seconds(path: Path) -> float:
    """On one thread, roughly."""
    repeats, operations, _ = _size(path)
    return repeats * operations / _OPERATIONS_A_SECOND


def demands(path: Path, attempt: int = 1) -> Demands:
    """Each further attempt doubles the memory and the time."""
    (repeats, _, doubles), work = _size(path), seconds(path)
    threads = min(math.ceil(work / _SECONDS_A_THREAD), repeats, _MOST_THREADS)
    memory = (threads + (threads > 1)) * _PROCESS_MB + threads * math.ceil(1.5 * 8e-6 * doubles)
    minutes = 1 + math.ceil(_SAFETY * math.ceil(repeats / threads) * work / repeats / 60)
    is_small = work < _SMALL_SECONDS and memory < _SMALL_MB
    more = 2 ** (attempt - 1)
    return Demands(threads, more * (memory + _SNAKEMAKE_MB), more * minutes, "small" if is_small else None)


@lru_cache(maxsize=2**15)
def _size(path: Path) -> tuple[int, float, float]:
    """The repeats, and the operations and the doubles that one of them takes."""
    cell = Cell.at(path)
    return cell.repeats, *cell.kind.cost(cell.kind.with_data(cell.values))
