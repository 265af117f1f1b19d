"""What the next attempt at a cell asks of a batch system: twice as much of what the last one lacked."""

import re
from collections import Counter
from collections.abc import Sequence

from gpexp.pipeline.execution.job import causes_in

_GROWING = {"runtime": "time", "mem_mb": "memory"}
# Only with cgroups does Slurm say OUT_OF_MEMORY. Otherwise such a job fails, or is cancelled.
_LACKED = {"TIMEOUT": "runtime", "OUT_OF_MEMORY": "mem_mb", "FAILED": "mem_mb", "CANCELLED": "mem_mb"}


class Attempts:
    """Where nothing is known of a failure, as under another executor, both time and memory are doubled."""

    def __init__(self) -> None:
        self._spared = Counter[tuple[str, str]]()  # failures of a cell that were not for lack of a resource
        self._errors: dict[frozenset[str], set[str]] = {}

    def grown(self, cell: str, resource: str, amount: int, attempt: int) -> int:
        return amount * 2 ** (attempt - 1 - self._spared[cell, resource]) if resource in _GROWING else amount

    def note(self, state: str, cells: Sequence[str], logs: Sequence[str]) -> tuple[str | None, bool]:
        """A job ended in that state of Slurm's. What it lacked, and whether another attempt is of any use."""
        causes = {cause for log in logs for cause in causes_in(log)} if state == "FAILED" else set()
        errors = {cause for cause in causes if not re.search("out of memory|MemoryError", cause)}
        lacked = None if causes and errors == causes else _LACKED.get(state)
        self._spared.update((cell, resource) for cell in cells for resource in _GROWING if resource != lacked)
        is_repeated = bool(errors) and not lacked and self._errors.get(frozenset(cells)) == errors
        self._errors[frozenset(cells)] = errors
        return _GROWING.get(lacked or ""), not is_repeated
