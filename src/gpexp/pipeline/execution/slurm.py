"""Jobs that Slurm has taken. By default it takes one that exceeds a limit, too, and never starts it."""

import re
import subprocess
from collections.abc import Iterable
from contextlib import suppress

from gpexp.pipeline.config import walltime

_TOO_LONG = "PartitionTimeLimit"
_ABOVE_A_LIMIT = re.compile(rf"(QOS|Assoc)Max\w*Per(Job|Node)\w*|MaxMemPerLimit|{_TOO_LONG}")


def _ask(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout.strip()


def _waiting(selection: str) -> list[tuple[str, str, str]]:
    """Each job, its reason and its partitions. The reason comes only once Slurm has tried to start it."""
    with suppress(OSError, subprocess.SubprocessError):
        lines = _ask("squeue", "--noheader", "--states=PENDING", "--format=%i|%r|%P", selection)
        return re.findall(r"^(\d+)\|(\w+)\|(.*)", lines, re.MULTILINE)
    return []


def _shorten(job: str, partitions: str) -> int | None:
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        limits = _ask("sinfo", "--noheader", "--format=%l", f"--partition={partitions}").split()
        most = max(walltime.seconds("slurm", limit) for limit in limits)
        _ask("scontrol", "update", f"JobId={job}", f"TimeLimit={walltime.text('slurm', most)}")
        return most
    return None


def fit_to_partition(jobs: Iterable[str]) -> dict[str, int]:
    """Those that ask for more time than their partition allows get its limit, given here in seconds."""
    return {
        job: most
        for job, reason, partitions in _waiting(f"--jobs={','.join(jobs)}")
        if reason == _TOO_LONG and (most := _shorten(job, partitions))
    }


def free_or_cancel(name: str) -> dict[str, str]:
    """Jobs above a limit are fitted to their partition, or else cancelled and returned with the reason."""
    stuck = {
        job: reason
        for job, reason, partitions in _waiting(f"--name={name}")
        if _ABOVE_A_LIMIT.fullmatch(reason) and not (reason == _TOO_LONG and _shorten(job, partitions))
    }
    if stuck:
        with suppress(OSError, subprocess.SubprocessError):
            _ask("scancel", *stuck)
    return stuck


def cancel(name: str, clusters: Iterable[str] = ()) -> None:
    """On this cluster, and on those others."""
    for where in ([], *([f"--clusters={cluster}"] for cluster in clusters)):
        with suppress(OSError, subprocess.SubprocessError):
            _ask("scancel", f"--name={name}", *where)
