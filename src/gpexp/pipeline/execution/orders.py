"""How a run starts its dispatcher, and what it tells it."""

import contextlib
import json
import os
import socket
import subprocess
import sys
import tempfile
from typing import NamedTuple

from gpexp.pipeline.config.dask_settings import WORKER_SETTINGS, DaskSettings
from gpexp.pipeline.execution.job import DISPATCHER, SOCKET

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# What a dask nanny would give its worker. Local workers have none, and inherit the dispatcher's.
_FOR_WORKERS = {"PYTHONHASHSEED": "6640", "PYTHONSAFEPATH": "1"} | {
    key.rpartition(".")[2]: str(value) for key, value in WORKER_SETTINGS.items() if "pre-spawn-environ" in key
}


class Orders(NamedTuple):
    dask: DaskSettings
    cores: int
    has_cells: bool  # unless a batch executor has them
    due: dict[str, str]  # the rule of each job, by its first output
    writers: dict[str, str]  # the action that writes each output, other than cells
    screen: int | None  # a file descriptor, for progress

    @classmethod
    def read(cls, line: bytes) -> "Orders":
        dask, *others = json.loads(line)
        return cls(DaskSettings(*dask), *others)


def start_dispatcher(orders: Orders, lock: int | None) -> subprocess.Popen[bytes]:
    """Jobs find its folder in their environment, and can queue at its socket before it is ready."""
    scratch = tempfile.mkdtemp(prefix="gpexp-")
    os.environ.update(ONE_THREAD | {DISPATCHER: scratch})
    with socket.socket(socket.AF_UNIX) as listener:
        with contextlib.chdir(scratch):
            listener.bind(SOCKET)
        listener.listen(socket.SOMAXCONN)
        dispatcher = subprocess.Popen(
            [sys.executable, "-m", "gpexp.pipeline.execution.dispatcher", str(listener.fileno())],
            stdin=subprocess.PIPE,
            stdout=sys.stderr,
            env=_FOR_WORKERS | dict(os.environ),
            pass_fds=[fd for fd in (listener.fileno(), lock, orders.screen) if fd is not None],
            start_new_session=True,  # Ctrl-C is Snakemake's to handle
        )
    assert dispatcher.stdin
    dispatcher.stdin.write(f"{json.dumps(orders)}\n".encode())
    dispatcher.stdin.flush()
    return dispatcher
