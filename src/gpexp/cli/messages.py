"""What a command says on standard error, a line at a time."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

_MOST_WARNINGS = 5


def say(text: str) -> None:
    print("gpexp:", *text.splitlines(), file=sys.stderr)


@contextmanager
def saying_warnings() -> Iterator[None]:
    """Each once, when it arises, and without the place in the code. A long run of them is cut short."""
    said: set[str] = set()

    def show(message: Warning | str, *_: Any, **__: Any) -> None:
        if (text := " ".join(str(message).split())) not in said:
            said.add(text)
            if len(said) <= _MOST_WARNINGS:
                say(f"warning: {text}")

    with warnings.catch_warnings(action="always", category=UserWarning):
        warnings.showwarning = show
        yield
    if len(said) > _MOST_WARNINGS:
        say(f"warning: and {len(said) - _MOST_WARNINGS} more")
