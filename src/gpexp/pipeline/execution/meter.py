"""How far a run is: a bar on a terminal, and otherwise a few lines.

A cell's estimated cost knows neither this machine nor a user's own code. So the estimates of the jobs to come
are scaled by what the most similar finished jobs really took.
"""

import asyncio
import os
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from contextlib import closing, suppress
from pathlib import Path
from typing import NamedTuple, TextIO

from gpexp.pipeline.execution.actions import is_cell
from gpexp.pipeline.planning import resources
from gpexp.pipeline.planning.cells import Cell
from gpexp.progress import bar
from gpexp.words import duration

_JOB_SECONDS = 0.2  # to start, schedule and save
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

    def advance(self, output: str, share: float) -> None:
        self._shares[output] = share

    def finish(self, paths: Iterable[str], cpu_seconds: float | None) -> None:
        """Of the paths that a job names, the inputs have been finished before."""
        for output in paths:
            if output in self._due and output not in self._taken:
                self._shares[output], self._taken[output] = 1, cpu_seconds

    def share(self, guesses: Mapping[str, Guess]) -> float:
        """Of the processor time that the whole run will take."""
        guessed, taken = defaultdict[str, float](float), defaultdict[str, float](float)
        for output, measured in self._taken.items():
            for name in guesses[output].families if measured is not None else ():
                guessed[name] += guesses[output].seconds
                taken[name] += measured or 0
        done = total = 0.0
        for output, guess in guesses.items():
            scale = next((taken[name] / guessed[name] for name in guess.families if guessed[name]), 1)
            seconds = _JOB_SECONDS + (self._taken.get(output) or scale * guess.seconds)
            done, total = done + seconds * self._shares.get(output, 0), total + seconds
        return done / total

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
                display.show(label, self.share(guesses))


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
    return Guess(0, ())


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
        self._bar = bar("", 1, file=screen)

    def close(self) -> None:
        self._bar.close()

    def show(self, label: str, share: float) -> None:
        self._bar.set_description_str(label, refresh=False)
        self._bar.n = min(share, 1)  # it goes back if the jobs prove longer
        self._bar.refresh()
