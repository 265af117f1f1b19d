"""What a cell asks of a batch system, from its size. benchmarks/job_requests.py sets it beside real jobs."""

import math
import re
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from gpexp.pipeline.planning.cells import Cell
from gpexp.studies.cost import MB, SECOND, Cost

_MORE_TIME, _MORE_ARRAYS = 1.6, 1.5  # than is expected
_CELL_SECONDS = 4  # to start its process
_TO_SAVE = 1000  # operations for a double
_LEAST_MINUTES = 2  # Python may be slow to start from a network file system
_PROCESS_MB = 400  # Python with numpy, scipy and netCDF, and room for more
_SECONDS_A_THREAD, _MOST_THREADS = 300, 16
_SMALL_SECONDS, _SMALL_MB = 30, 2000


class Demands(NamedTuple):
    threads: int
    mem_mb: int
    runtime: int  # in minutes
    group: str | None


def seconds(path: Path) -> float:
    """Of a cell's draws, trials or folds, on one thread."""
    repeats, cost = _size(path)
    return repeats * cost.operations / SECOND


def cold_seconds(path: Path) -> float:
    """The same in a new process, which may have to compile."""
    cost = _size(path)[1]
    return seconds(path) + (cost.setup + cost.compiling) / SECOND


def demands(path: Path) -> Demands:
    """Of a first attempt."""
    (repeats, cost), threads = _size(path), _threads(path)
    arrays = threads * cost.doubles + (1 + (threads > 1)) * repeats * cost.results
    memory = (threads + (threads > 1)) * _PROCESS_MB + math.ceil(_MORE_ARRAYS * arrays / MB)
    is_small = seconds(path) + cost.setup / SECOND < _SMALL_SECONDS and memory < _SMALL_MB
    return Demands(threads, memory, runtime([path]), "small" if is_small else None)


def runtime(paths: Iterable[Path]) -> int:
    """The minutes of one job in which these cells take turns. It starts, and compiles, only once."""
    work = compiling = 0.0
    for path in paths:
        repeats, cost = _size(path)
        work += _CELL_SECONDS + (cost.setup + math.ceil(repeats / _threads(path)) * cost.operations) / SECOND
        compiling = max(compiling, cost.compiling / SECOND)
    return max(math.ceil((_MORE_TIME * work + compiling) / 60), _LEAST_MINUTES)


def _threads(path: Path) -> int:
    return max(min(math.ceil(seconds(path) / _SECONDS_A_THREAD), _size(path)[0], _MOST_THREADS), 1)


def _size(path: Path) -> tuple[int, Cost]:
    """With the number of repeats. All seeds cost the same."""
    return _size_at(re.sub(r",seed=\d+,", ",seed=0,", str(path)))


@lru_cache(maxsize=2**15)
def _size_at(path: str) -> tuple[int, Cost]:
    cell = Cell.at(Path(path))
    cost = cell.cost()
    return cell.repeats, cost + Cost(_TO_SAVE * cost.results, 0)
