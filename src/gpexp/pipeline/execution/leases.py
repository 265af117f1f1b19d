"""Who is using the results directory, told without locks, which may fail or hold on one host only.

A run writes a file of its own, and only then looks for others. So of two that start together, at least one
sees the other. It renews the file's date while it lives, and all dates are by the file system's clock.
"""

import atexit
import os
import socket
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

FOLDER = Path("results/.runs")
RENEWAL_SECONDS, LAPSE_SECONDS = 3, 60


class Owner(NamedTuple):
    pid: int
    born: int  # a process number alone may have been used again
    host: str
    space: int  # containers may share a host's name, but not its process numbers

    @classmethod
    def of(cls, lease: Path) -> "Owner":
        pid, born, host = lease.name.split("-", 2)
        host, _, space = host.partition("@")
        return cls(int(pid), int(born), host, int(space or 0))

    def is_alive(self) -> bool | None:
        """None if this machine cannot tell."""
        if (self.host, self.space) != (socket.gethostname(), _space()):
            return None
        try:
            process = psutil.Process(self.pid)
            if process.status() == psutil.STATUS_ZOMBIE:
                return False
            return True if int(process.create_time()) == self.born else None
        except psutil.NoSuchProcess:
            return False
        except psutil.AccessDenied:
            return None


def _space() -> int:
    with suppress(OSError):
        return os.stat("/proc/self/ns/pid").st_ino
    return 0


def _in_use(pid: int, host: str) -> OSError:
    return OSError(f"another run is using this directory (process {pid} on {host})")


def take(tell: Callable[[str], None] = lambda text: print(f"gpexp: {text}", file=sys.stderr)) -> None:
    """Until this process ends; or raise, if another has it."""
    owner = Owner(os.getpid(), int(psutil.Process().create_time()), socket.gethostname(), _space())
    mine = FOLDER.absolute() / "{}-{}-{}@{}".format(*owner)
    mine.parent.mkdir(parents=True, exist_ok=True)
    mine.touch()
    try:
        for other in _others(mine):
            _outlast(other, mine, tell)
            other.unlink(missing_ok=True)
    except BaseException:
        mine.unlink(missing_ok=True)
        raise
    ended = threading.Event()
    renewer = threading.Thread(target=_renew, args=(mine, ended, tell), daemon=True)
    renewer.start()

    @atexit.register
    def give_up() -> None:
        ended.set()
        renewer.join()
        with suppress(OSError):
            mine.unlink()


def _others(mine: Path) -> list[Path]:
    return [lease for lease in mine.parent.glob("[0-9]*-[0-9]*-*") if lease != mine]


def _date(lease: Path) -> float:
    with lease.open() as file:  # NFS answers a mere stat from its cache
        return os.fstat(file.fileno()).st_mtime


def _outlast(other: Path, mine: Path, tell: Callable[[str], None]) -> None:
    """Return once the other's owner is known to have ended, or raise once it is known to live."""
    owner = Owner.of(other)
    if (is_alive := owner.is_alive()) is not None:
        if is_alive:
            raise _in_use(owner.pid, owner.host)
        return
    with suppress(FileNotFoundError):
        date = _date(other)
        if (left := min(date + LAPSE_SECONDS - _date(mine), LAPSE_SECONDS)) > 0:
            tell(f"waiting up to {left:.0f} s to see if process {owner.pid} on {owner.host} still runs here")
        deadline = time.monotonic() + left
        while time.monotonic() < deadline:
            time.sleep(0.25)
            mine.touch()
            if _date(other) != date:
                raise _in_use(owner.pid, owner.host)


def _renew(mine: Path, ended: threading.Event, tell: Callable[[str], None]) -> None:
    while not ended.wait(RENEWAL_SECONDS):
        with suppress(OSError):
            if not mine.exists() and (others := _others(mine)):
                owner = Owner.of(others[0])
                with suppress(OSError):
                    tell(f"process {owner.pid} on {owner.host} took over while this run was suspended")
                os._exit(1)  # an orderly end would remove outputs that are now the other run's
            mine.touch()
