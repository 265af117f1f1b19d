"""What was read from users' files while a config was checked, for the run to say."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

_LINES: ContextVar[dict[str, bool]] = ContextVar("lines")


@contextmanager
def collected() -> Iterator[dict[str, bool]]:
    """A line for each file, and whether it has notes. Later readings, as for each cell, are not reported."""
    token = _LINES.set({})
    try:
        yield _LINES.get()
    finally:
        _LINES.reset(token)


def report(line: str, *, has_notes: bool) -> None:
    _LINES.get({})[line] = has_notes
