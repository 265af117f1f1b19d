"""A word on standard error when compiling keeps the user waiting. It goes through the logger "gpexp"."""

import logging
import time
from typing import Any

from numba.core import event

_PATIENCE = 1.0  # seconds
_TEXT = "gpexp: compiling for this machine, which takes some seconds; later runs reuse the result"


class _Notice(event.Listener):
    """Numba reports each function that it starts and ends, the inner ones too, but none that it loads."""

    def __init__(self) -> None:
        self.depth, self.began, self.waited, self.is_given = 0, 0.0, 0.0, False

    def on_start(self, happening: Any) -> None:
        if self.depth or happening.data["dispatcher"].py_func.__module__.startswith("gpexp."):
            self.began = self.began if self.depth else time.monotonic() - self.waited
            self.depth += 1
            if not self.is_given and time.monotonic() - self.began > _PATIENCE:
                self.is_given = True
                logging.getLogger("gpexp").warning(_TEXT)

    def on_end(self, _happening: Any) -> None:
        if self.depth:
            self.depth, self.waited = self.depth - 1, time.monotonic() - self.began


def announce_compiling() -> None:
    event.register("numba:compile", _Notice())
