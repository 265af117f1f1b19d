"""The results directory: who may use it, and what a run that died leaves to be put right."""

import fcntl
import os
import re
import shutil
import socket
import sys
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path

import psutil

from gpexp.io.atomic import replacing
from gpexp.pipeline.execution import leases, outputs
from gpexp.pipeline.planning.cells import CELLS

_LOCK = Path("results/.lock")
_KEPT = CELLS / ".kept"
_UNFINISHED = re.compile(r"\..+\.(nc|png|pdf|csv|html|json|txt|log)\.\d+\.partial")  # as `replacing` names it
_SHUTDOWN_SECONDS = 60


def lock(tell: Callable[[str], None] = lambda text: print(f"gpexp: {text}", file=sys.stderr)) -> int | None:
    """Take this directory until the process ends, or raise. The result is that of `_system_lock`."""
    descriptor = _system_lock()
    leases.take(tell)
    return descriptor


@cache
def _system_lock() -> int | None:
    """A file descriptor that holds this directory until every process that has it ends, however it ends.

    None on a file system without locks.
    """
    _LOCK.parent.mkdir(exist_ok=True)
    descriptor, deadline = os.open(_LOCK, os.O_RDWR | os.O_CREAT, 0o666), time.monotonic() + _SHUTDOWN_SECONDS
    while True:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
            break
        except BlockingIOError:
            pid, _, host = _LOCK.read_text().partition(" ")
            # If its owner is dead, the lock is with a dispatcher that is closing its cluster.
            if _is_alive(pid, host) or time.monotonic() > deadline:
                raise leases.in_use(pid, host) from None
            time.sleep(0.2)
        except OSError:
            os.close(descriptor)
            return None
    os.ftruncate(descriptor, 0)
    os.write(descriptor, f"{os.getpid()} {socket.gethostname()}".encode())
    return descriptor


def _is_alive(pid: str, host: str) -> bool:
    with suppress(ValueError, psutil.NoSuchProcess):
        number = int(pid)
        return host != socket.gethostname() or psutil.Process(number).status() != psutil.STATUS_ZOMBIE
    return False


def clear_leftovers() -> None:
    """Only for the holder of the lock."""
    shutil.rmtree(outputs.STAGE, ignore_errors=True)
    for path in Path("results").rglob(".*.partial"):
        if _UNFINISHED.fullmatch(path.name):
            path.unlink()


def keep(cell: Path) -> None:
    """Snakemake deletes the outputs of an interrupted job, and of every job in a group that fails."""
    spare = _KEPT / cell.relative_to(CELLS)
    with suppress(OSError):
        spare.parent.mkdir(parents=True, exist_ok=True)
        try:
            os.link(cell, spare)
        except OSError:  # a file system without hard links
            with replacing(spare) as temporary:
                shutil.copyfile(cell, temporary)


def take_back(cell: Path) -> bool:
    """Whether an earlier attempt of this run had finished the cell, which is then in its place again."""
    if not (spare := _KEPT / cell.relative_to(CELLS)).exists():
        return False
    with replacing(cell) as temporary:
        shutil.copyfile(spare, temporary)
    return True


def restore_kept() -> None:
    for spare in _KEPT.glob("*/*.nc"):
        if not (cell := CELLS / spare.relative_to(_KEPT)).exists():
            cell.parent.mkdir(exist_ok=True)
            spare.replace(cell)
    shutil.rmtree(_KEPT, ignore_errors=True)


def redate_future(paths: Iterable[str]) -> None:
    """Snakemake fails a job whose input is dated after its output, as a clock that is ahead leaves it."""
    _LOCK.touch()
    now = _LOCK.stat().st_mtime_ns  # by the file system's clock, which may not be this machine's
    for path in paths:
        with suppress(OSError):
            if os.stat(path).st_mtime_ns > now:
                os.utime(path, ns=(now, now))
