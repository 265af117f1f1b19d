"""What a batch job of workers asks for, and how that grows when tasks do not fit in it."""

import math
from collections import Counter
from collections.abc import Hashable, Iterable
from typing import Any, NamedTuple

from dask.utils import format_bytes, parse_bytes

from gpexp.pipeline.config import walltime

_STRIKES = 3


class Request(NamedTuple):
    walltime: int  # in seconds; to Slurm, 0 is no limit
    memory: int  # in bytes

    @classmethod
    def of(cls, queue: dict[str, Any]) -> "Request":
        try:
            seconds = walltime.seconds(queue["system"], queue["walltime"])
        except ValueError as error:
            raise ValueError(f"dask.jobqueue.walltime: {error}") from None
        return cls(seconds, parse_bytes(queue["memory"]))

    def shown(self, resource: str) -> str:
        return format_bytes(self.memory) if resource == "memory" else walltime.text("slurm", self.walltime)


class Growth:
    """No batch system is asked why a worker died: its age tells, and works the same for all of them."""

    def __init__(self, first: Request, doublings: int) -> None:
        self.request = first  # of the next job
        self._most = Request(*(amount * 2**doublings for amount in first))
        self._early_deaths, self._strikes = Counter[Hashable](), Counter[Hashable]()
        self._suspects: dict[Hashable, str] = {}  # tasks that were cut off at the limit, and why
        self.hopeless: dict[Hashable, str] = {}  # tasks that fit in no job, and why

    def limit(self, **most: int) -> None:
        """The batch system gives no more."""
        self._most = self._most._replace(**most)
        self.request = Request(*map(min, self.request, self._most))

    def note_success(self) -> None:
        self._suspects.clear()

    def give_up(self) -> bool:
        """On the suspects, if there are any. Tasks that take turns would each need their own three jobs."""
        self.hopeless |= self._suspects
        found, self._suspects = bool(self._suspects), {}
        return found

    def cut_off(self, tasks: Iterable[Hashable], had: Request, *, age: float, busy: float) -> str | None:
        """What a job lacked, if anything, whose worker died at that age and `busy` seconds into a task."""
        tasks, half = list(tasks), had.walltime / 2 or math.inf
        if busy >= half:
            resource = "walltime"
        elif age >= half:  # its time was up, and the task may well fit in the next
            return None
        else:
            self._early_deaths.update(tasks)
            tasks = [task for task in tasks if self._early_deaths[task] > 1]  # once may be the node's fault
            resource = "memory"
        if not tasks:
            return None
        amount, most = getattr(had, resource), getattr(self._most, resource)
        if amount < most:
            more = max(min(2 * amount, most), getattr(self.request, resource))
            self.request = self.request._replace(**{resource: more})
        else:
            self._strikes.update(tasks)
            cause = (
                f"dask workers kept dying on this cell, most likely for lack of {resource}; their jobs had "
                f"{had.shown(resource)}, the most that the queue and dask.jobqueue.doublings allow"
            )
            self._suspects |= dict.fromkeys(tasks, cause)
            self.hopeless |= {task: cause for task in tasks if self._strikes[task] >= _STRIKES}
        return resource
