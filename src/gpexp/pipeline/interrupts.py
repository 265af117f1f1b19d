"""Ctrl-C, SIGTERM or a lost terminal: passed on to the jobs, and raised where Snakemake can take it."""

import asyncio
import os
import signal
import threading
from collections.abc import Callable
from contextlib import suppress

import psutil

_PATIENCE_SECONDS, _GRACE_SECONDS = 1, 10


class Interrupts:
    """Snakemake ends as it does after a failure, so only this can tell the two apart."""

    def __init__(self, stop: Callable[[bool], None]) -> None:
        self.first, self._stop, self._is_put_off = 0, stop, False  # the first is a signal's number
        numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
        self._numbers = [number for number in numbers if signal.getsignal(number) is not signal.SIG_IGN]
        self.listen()

    def listen(self) -> None:
        for number in self._numbers:
            signal.signal(number, self._handle)

    def _handle(self, number: int, frame: object) -> None:
        """Raised within a step of an event loop, it can leave a task for which Snakemake waits for ever."""
        is_first, self.first = not self.first, self.first or number
        self._stop(is_first)
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            loop = None
        if not (is_first and loop):
            self._is_put_off = False
            raise KeyboardInterrupt
        self._is_put_off = True
        loop.call_soon_threadsafe(self._raise)
        _after(_PATIENCE_SECONDS, self._repeat)  # the step may be long, or the loop's last

    def _raise(self) -> None:
        if self._is_put_off:
            self._is_put_off = False
            raise KeyboardInterrupt

    def _repeat(self) -> None:
        if self._is_put_off:
            signal.pthread_kill(threading.main_thread().ident or 0, self.first)


def end_jobs(gently: bool) -> None:
    """Snakemake waits for them. The processes that clear up after a run have sessions of their own."""
    if gently:  # one may be only just starting, or refuse to go
        _after(_GRACE_SECONDS, lambda: end_jobs(gently=False))
    for child in psutil.Process().children(recursive=True):
        with suppress(OSError, psutil.Error):
            if os.getsid(child.pid) == os.getsid(0):
                child.send_signal(signal.SIGTERM if gently else signal.SIGKILL)


def _after(seconds: float, action: Callable[[], None]) -> None:
    timer = threading.Timer(seconds, action)
    timer.daemon = True
    timer.start()
