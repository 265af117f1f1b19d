"""Hosts on one machine. This process is `head`; each node has its own network, name, processes and mounts.

Only for the first process of new namespaces, as try_slurm.py makes them: all that is started, mounted or
wired here ends with that process.
"""

import os
import socket
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

TOP = Path("/run/trial")  # in memory, and seen by every host
TEMPORARY = TOP / "tmp"  # but this is another folder on each
UNSHARED = TOP / "unshared"  # and this is empty on the nodes
INTERFACE = "trial0"
NODES = ("node1", "node2", "node3")
_ADDRESSES = {name: f"192.0.2.{number}" for number, name in enumerate(("head", *NODES), 1)}

T = TypeVar("T")


class TrialError(Exception):
    pass


def call(*command: str | Path) -> str:
    done = subprocess.run(command, capture_output=True, text=True)
    if done.returncode:
        raise TrialError(f"{' '.join(map(str, command))}: {done.stderr or done.stdout}")
    return done.stdout


def wait_for(condition: Callable[[], T], what: str, seconds: float = 600) -> T:
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        if time.monotonic() > deadline:
            raise TrialError(f"waited {seconds:g} s for {what}")
        time.sleep(1)
    return found


def set_up() -> None:
    """A bridge joins the hosts, and leads nowhere else."""
    call("mount", "-t", "tmpfs", "-o", "mode=755", "trial", "/run")
    for folder in (TEMPORARY, UNSHARED):
        folder.mkdir(parents=True)
    os.environ["TMPDIR"] = str(TEMPORARY)
    socket.sethostname("head")
    names = "".join(f"{address} {name}\n" for name, address in _ADDRESSES.items())
    (TOP / "hosts").write_text(f"127.0.0.1 localhost\n{names}")
    call("mount", "--bind", TOP / "hosts", "/etc/hosts")
    call("ip", "link", "add", INTERFACE, "type", "bridge")
    _bring_up("head")
    for node in NODES:
        call("ip", "netns", "add", node)
        call("ip", "link", "add", node, "type", "veth", "peer", "name", INTERFACE, "netns", node)
        call("ip", "link", "set", node, "master", INTERFACE, "up")
        _bring_up(node, "-n", node)


def _bring_up(host: str, *where: str) -> None:
    call("ip", *where, "address", "add", f"{_ADDRESSES[host]}/24", "dev", INTERFACE)
    for link in ("lo", INTERFACE):
        call("ip", *where, "link", "set", link, "up")


def on_node(node: str, *command: str) -> list[str]:
    """A command that boots the node with that one in it. Killing it ends every process of the node."""
    mounts = "".join(f"mount -t tmpfs {node} {folder} && " for folder in (TEMPORARY, UNSHARED))
    boot = f'hostname {node} && {mounts} {{ "$@" & wait; }}'  # the shell stays, to reap orphans
    spaces = ["--uts", "--pid", "--mount-proc", "--kill-child"]
    return ["nsenter", f"--net=/run/netns/{node}", "unshare", *spaces, "sh", "-c", boot, "sh", *command]


def unplug(node: str) -> None:
    call("ip", "link", "set", node, "down")
