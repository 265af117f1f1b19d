"""How far a run is: a bar on a terminal, and otherwise a few lines.

A cell's estimated cost knows neither this machine nor a user's own code. So the estimates of the cells to
come are scaled by what the most similar finished ones took, and the time left follows from the recent pace.
"""

import asyncio
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from math import inf
from pathlib import Path
from statistics import median_low
from typing import NamedTuple, TextIO

from gpexp.pipeline.execution.actions import is_cell
from gpexp.pipeline.planning import resources
from gpexp.pipeline.planning.cells import Cell
from gpexp.progress import bar
from gpexp.words import duration

_JOB_SECONDS = 0.5  # to start, schedule and save
_MOST_CARRIED = 3  # the factor by which one family's times may correct another's estimates
_REACH, _LONG_ENOUGH = (
    10,
    300,
)  # a pace is trusted for so many times the seconds it has held, or after so many
_DRAWING_SECONDS = 2
_LINES = 8  # at most, and one more if the first is long in coming
_LEAST_GAP, _FIRST_LINE = 10, 60  # seconds


class Guess(NamedTuple):
    seconds: float
    families: tuple[str, ...]  # from the narrowest that the job belongs to, to the widest


class Meter:
    def __init__(self, due: Mapping[str, str]) -> None:
        """Jobs go by their first output, and `due` has the rule of each."""
        self._due = due
        self._shares: dict[str, float] = {}
        self._taken: dict[str, float | None] = {}
        self._marks: list[
            tuple[float, dict[str, float]]
        ] = []  # the shares at times that lie ever further apart

    def advance(self, output: str, share: float) -> None:
        self._shares[output] = share

    def finish(self, paths: Iterable[str], cpu_seconds: float | None) -> None:
        """Of the paths that a job names, the inputs have been finished before."""
        for output in paths:
            if output in self._due and output not in self._taken:
                self._shares[output], self._taken[output] = 1, cpu_seconds

    def reading(self, guesses: Mapping[str, Guess], now: float) -> tuple[float, float | None]:
        """The share of the work that is done; and the seconds left, if they can be told yet.

        The pace is that of the last half or more of the time, without a first wait for a queue or a compiler.
        """
        work, shares, marks = self._work(guesses), self._shares, self._marks
        if any(shares.values()) and (not marks or now - marks[-1][0] > marks[-1][0] - marks[0][0]):
            marks.append((now, dict(shares)))
        share = sum(work[output] * part for output, part in shares.items()) / sum(work.values())
        if not marks:
            return share, None
        then, before = marks[-2:][0]
        gained = cells_left = others_left = 0.0
        for output, seconds in work.items():
            if is_cell(self._due[output]):
                gained += seconds * (shares.get(output, 0) - before.get(output, 0))
                cells_left += seconds * (1 - shares.get(output, 0))
            elif output not in shares:
                others_left += seconds
        left = cells_left and (cells_left * (now - then) / gained if gained > 0 else inf)
        is_known = left <= _REACH * (now - then) or (now - then > _LONG_ENOUGH and left < inf)
        return share, left + others_left if is_known else None

    def _work(self, guesses: Mapping[str, Guess]) -> dict[str, float]:
        """Each job's seconds of processor time."""
        ratios = defaultdict[str, list[float]](list)
        for output, taken in self._taken.items():
            for name in guesses[output].families if taken is not None else ():
                ratios[name].append((_JOB_SECONDS + (taken or 0)) / (_JOB_SECONDS + guesses[output].seconds))
        usual, work = {name: median_low(found) for name, found in ratios.items()}, {}
        for output, (seconds, (own, *wider)) in guesses.items():
            carried = next((usual[name] for name in wider if name in usual), 1)
            scale = usual.get(own, min(max(carried, 1 / _MOST_CARRIED), _MOST_CARRIED))
            taken = self._taken.get(output)
            work[output] = scale * (_JOB_SECONDS + seconds) if taken is None else _JOB_SECONDS + taken
        return work

    async def show(self, screen: TextIO, *, by_files: bool) -> None:
        """Until it is cancelled. A batch job's cell is known to be done only by its file."""
        guesses = {output: _guess(output, rule) for output, rule in self._due.items()}
        cells = [output for output, rule in self._due.items() if is_cell(rule)]
        with closing(_Bar(screen) if screen.isatty() else _Lines(screen)) as display:
            while guesses:
                await asyncio.sleep(5 if by_files else 0.5 + len(guesses) / 2000)
                for cell in cells:
                    if by_files and cell not in self._taken and os.path.exists(cell):
                        self.finish([cell], None)
                finished = sum(cell in self._taken for cell in cells)
                label = (
                    f"{finished:,} of {len(cells):,} cells" if finished < len(cells) else "files and figures"
                )
                share, left = self.reading(guesses, time.monotonic())
                display.show(label + (f", about {duration(left)} left" if left else ""), share)


def tell(screen: TextIO, text: str) -> None:
    """On a terminal, in the place of the bar, which is then drawn below."""
    with suppress(OSError):
        print("\r\033[K" * screen.isatty() + f"gpexp: {text}", file=screen, flush=True)


def _guess(output: str, rule: str) -> Guess:
    if not is_cell(rule):
        return Guess(_DRAWING_SECONDS, (rule,))
    with suppress(Exception):  # the cell's own job will say what is wrong
        cell = Cell.at(Path(output))
        names = [value for value in cell.point.values() if isinstance(value, str)]
        return Guess(resources.seconds(Path(output)), (f"{rule} {names}", f"{rule} {names[-1:]}", rule))
    return Guess(0, (rule,))


class _Lines:
    def __init__(self, screen: TextIO) -> None:
        self._screen, self._start = screen, time.monotonic()
        self._said_at, self._step = self._start, 0

    def close(self) -> None:
        pass

    def show(self, label: str, share: float) -> None:
        now, step = time.monotonic(), min(int(share * (_LINES + 1)), _LINES)
        is_overdue = self._said_at == self._start and now - self._start > _FIRST_LINE
        if is_overdue or (step > self._step and share < 1 and now - self._said_at > _LEAST_GAP):
            self._said_at, self._step = now, step
            print(f"{share:4.0%}: {label}", file=self._screen, flush=True)


class _Bar:
    def __init__(self, screen: TextIO) -> None:
        self._bar = bar("", 1, file=screen, bar_format="{percentage:3.0f}%|{bar}| {desc}")

    def close(self) -> None:
        self._bar.close()

    def show(self, label: str, share: float) -> None:
        self._bar.set_description_str(label, refresh=False)
        self._bar.n = min(share, 1)  # it goes back if the jobs prove longer
        self._bar.refresh()
