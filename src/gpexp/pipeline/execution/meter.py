"""How far a run is, by the estimated cost of its jobs: a bar on a terminal, and otherwise a few lines."""

import asyncio
import os
import time
from collections.abc import Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import TextIO

from gpexp.pipeline.execution.actions import is_cell
from gpexp.pipeline.planning import resources
from gpexp.pipeline.words import duration
from gpexp.progress import bar

_CELL_SECONDS, _OTHER_SECONDS = 0.2, 2.0  # to schedule and save a cell; to gather or draw
_LINES = 8  # at most, and one more if the first is long in coming
_LEAST_GAP, _FIRST_LINE = 10, 60  # seconds


class Meter:
    def __init__(self, due: Mapping[str, str]) -> None:
        self._done = dict.fromkeys(due, 0.0)
        self._cells = [output for output, rule in due.items() if is_cell(rule)]

    def advance(self, output: str, share: float) -> None:
        if output in self._done:
            self._done[output] = share

    async def show(self, screen: TextIO, *, by_files: bool) -> None:
        """Until it is cancelled. A batch job's cell is known to be done only by its file."""
        costs = dict.fromkeys(self._done, _OTHER_SECONDS) | {cell: _seconds(cell) for cell in self._cells}
        total = sum(costs.values())
        display = _Bar(screen) if screen.isatty() else _Lines(screen)
        with closing(display):
            while True:
                await asyncio.sleep(5 if by_files else 0.5)
                if by_files:
                    self._done |= {c: 1.0 for c in self._cells if not self._done[c] and os.path.exists(c)}
                finished = sum(self._done[cell] == 1 for cell in self._cells)
                is_computing = finished < len(self._cells)
                label = f"{finished:,} of {len(self._cells):,} cells" if is_computing else "files and figures"
                display.show(label, sum(costs[output] * done for output, done in self._done.items()) / total)


def _seconds(cell: str) -> float:
    with suppress(Exception):  # the cell's own job will say what is wrong
        return _CELL_SECONDS + resources.seconds(Path(cell))
    return _CELL_SECONDS


class _Lines:
    def __init__(self, screen: TextIO) -> None:
        self._screen, self._start = screen, time.monotonic()
        self._said_at, self._step = self._start, 0

    def close(self) -> None:
        pass

    def show(self, label: str, share: float) -> None:
        now, step = time.monotonic(), min(int(share * (_LINES + 1)), _LINES)
        is_overdue = self._said_at == self._start and now - self._start > _FIRST_LINE
        if is_overdue or (step > self._step and now - self._said_at > _LEAST_GAP):
            self._said_at, self._step = now, step
            left = f", about {duration((now - self._start) * (1 - share) / share)} left" if share else ""
            print(f"{share:4.0%}: {label}{left}", file=self._screen, flush=True)


class _Bar:
    def __init__(self, screen: TextIO) -> None:
        self._bar = bar("", 1, file=screen, delay=0.1)

    def close(self) -> None:
        self._bar.close()

    def show(self, label: str, share: float) -> None:
        self._bar.set_description_str(label, refresh=False)
        self._bar.update(min(share, 1) - self._bar.n)
