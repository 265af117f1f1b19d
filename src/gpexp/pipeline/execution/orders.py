"""How a run starts its dispatcher, and what it tells it."""

import contextlib
import gc
import multiprocessing
import os
import pickle
import shutil
import socket
import sys
import tempfile
import traceback
from collections.abc import Iterator
from importlib import import_module
from pathlib import Path
from typing import NamedTuple

from gpexp.pipeline.config.dask_settings import DaskSettings
from gpexp.pipeline.execution import environment
from gpexp.pipeline.execution.job import DISPATCHER, SOCKET

_MODULE, _FILE = "gpexp.pipeline.execution.dispatcher", "orders"
_SHARED = ("numpy", "pandas")  # both sides come to import them


class Orders(NamedTuple):
    dask: DaskSettings
    cores: int
    has_cells: bool  # unless a batch executor has them
    due: dict[str, str]  # the rule of each job, by its first output
    writers: dict[str, str]  # the action that writes each output, other than cells
    log: str | None  # for what it and its workers print
    shows_progress: bool

    @staticmethod
    def read(scratch: Path) -> "Orders":
        """They come with the run's working directory and variables."""
        orders, directory, variables = pickle.loads((scratch / _FILE).read_bytes())
        os.chdir(directory)
        os.environ.update(variables)
        return orders


class Dispatcher:
    """Its process waits for orders, and ends when its input closes: so also if this one is killed."""

    def __init__(self, *, is_clean: bool) -> None:
        """A process that `is_clean` has the workers' variables, and has run no thread and no user's code.

        Its fork keeps the modules that it has. Any other is replaced by a new interpreter.
        """
        for module in _SHARED * is_clean:
            import_module(module)
        gc.freeze()  # or each side copies the pages of all objects, as it collects
        self._scratch = Path(tempfile.mkdtemp(prefix="gpexp-"))
        ours, theirs = socket.socketpair()
        with theirs, socket.socket(socket.AF_UNIX) as listener:
            with contextlib.chdir(self._scratch):
                listener.bind(SOCKET)
            listener.listen(socket.SOMAXCONN)  # jobs can queue here before it is ready
            self._input, self._process = ours, os.fork()
            if not self._process:
                with ending(self._scratch):
                    os.setsid()  # signals are the run's to handle
                    ours.close()
                    os.dup2(theirs.fileno(), 0)
                    if os.read(0, 1):
                        _become(self._scratch, listener.detach(), is_clean)

    def start(self, orders: Orders) -> None:
        os.environ[DISPATCHER] = str(self._scratch)
        (self._scratch / _FILE).write_bytes(pickle.dumps((orders, os.getcwd(), dict(os.environ))))
        self._input.send(b"!")

    def dismiss(self) -> None:
        with contextlib.suppress(OSError):
            self._input.shutdown(socket.SHUT_WR)

    def wait(self) -> None:
        self.dismiss()
        with contextlib.suppress(ChildProcessError):
            os.waitpid(self._process, 0)


def _become(scratch: Path, listener: int, is_clean: bool) -> None:
    """The working directory is off the path, or a user's statistics.py would replace Python's."""
    if not is_clean:
        os.set_inheritable(listener, True)
        command = [sys.executable, "-P", "-m", _MODULE, str(scratch), str(listener)]
        os.execve(sys.executable, command, environment.for_workers())
    del sys.path[: not sys.flags.safe_path]
    import_module(_MODULE).serve(scratch, listener)


@contextlib.contextmanager
def ending(scratch: Path) -> Iterator[None]:
    """The dispatcher's process ends with this block. Taking its modules apart would keep the run waiting."""
    try:
        yield
    except Exception:
        traceback.print_exc()
    finally:
        for child in multiprocessing.active_children():
            child.kill()
            child.join()
        shutil.rmtree(scratch, ignore_errors=True)
        os._exit(0)
