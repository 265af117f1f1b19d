"""Ctrl-C, noted and then raised where Snakemake can take it."""

import asyncio
import signal
import threading

_PATIENCE_SECONDS = 1


class Interrupts:
    """Snakemake ends as it does after a failure, so only this can tell the two apart."""

    def __init__(self) -> None:
        self.have_come, self._is_put_off = False, False
        if signal.getsignal(signal.SIGINT) is signal.default_int_handler:
            signal.signal(signal.SIGINT, self._handle)

    def _handle(self, number: int, frame: object) -> None:
        """Raised within a step of an event loop, it can leave a task for which Snakemake waits for ever."""
        is_first, self.have_come = not self.have_come, True
        try:
            loop = asyncio.get_running_loop()
        except RuntimeError:
            loop = None
        if not (is_first and loop):
            self._is_put_off = False
            raise KeyboardInterrupt
        self._is_put_off = True
        loop.call_soon_threadsafe(self._raise)
        timer = threading.Timer(_PATIENCE_SECONDS, self._repeat)  # the step may be long, or the loop's last
        timer.daemon = True
        timer.start()

    def _raise(self) -> None:
        if self._is_put_off:
            self._is_put_off = False
            raise KeyboardInterrupt

    def _repeat(self) -> None:
        if self._is_put_off:
            signal.pthread_kill(threading.main_thread().ident or 0, signal.SIGINT)
