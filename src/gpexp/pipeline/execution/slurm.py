"""What both routes ask of Slurm once it has a job."""

import re
import subprocess
from collections.abc import Iterable
from contextlib import suppress

from gpexp.pipeline.config import walltime


def _ask(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, timeout=60, check=True).stdout.strip()


def fit_to_partition(job: str) -> int | None:
    """Slurm takes a job that asks for more time than its partition allows, and never starts it.

    Such a job gets the partition's limit instead, which is returned in seconds.
    """
    with suppress(OSError, ValueError, subprocess.SubprocessError):
        reason, partitions = _ask("squeue", "--noheader", "--format=%r|%P", f"--jobs={job}").split("|")
        if reason == "PartitionTimeLimit":
            limits = _ask("sinfo", "--noheader", "--format=%l", f"--partition={partitions}").split()
            most = max(walltime.seconds("slurm", limit) for limit in limits)
            _ask("scontrol", "update", f"JobId={job}", f"TimeLimit={walltime.text('slurm', most)}")
            return most
    return None


def cancel_stuck(name: str) -> dict[str, str]:
    """The jobs that exceed a limit on a single job, and so would wait for ever; with Slurm's reasons."""
    with suppress(OSError, subprocess.SubprocessError):
        waiting = _ask("squeue", "--noheader", "--states=PENDING", "--format=%i|%r", f"--name={name}")
        pattern = r"^(\d+)\|((?:QOS|Assoc)Max\w*Per(?:Job|Node)\w*|MaxMemPerLimit|PartitionTimeLimit)$"
        if stuck := dict(re.findall(pattern, waiting, re.MULTILINE)):
            _ask("scancel", *stuck)
        return stuck
    return {}


def cancel(name: str, clusters: Iterable[str] = ()) -> None:
    """On this cluster, and on those others."""
    for where in ([], *([f"--clusters={cluster}"] for cluster in clusters)):
        with suppress(OSError, subprocess.SubprocessError):
            _ask("scancel", f"--name={name}", *where)
