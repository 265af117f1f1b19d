"""A run's jobs on a batch system: submitted, and cancelled however the run ends."""

import os
import re
import shlex
import shutil
import subprocess
import tempfile
from collections import defaultdict
from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from typing import Any

from gpexp.pipeline.batch.states import Status

_COMMANDS = {
    "slurm": ("sbatch", "scancel"),
    "pbs": ("qsub", "qdel"),
    "sge": ("qsub", "qdel"),
    "lsf": ("bsub", "bkill"),
}
# A site may print anything around a job's number, which stands in the system's own sentence or else alone.
_NUMBERS = (
    r"(?:Submitted batch job |Your job |Job <)(\d+)(?: on cluster (\S+))?",
    r"(?m)^(\d+(?:\.[A-Za-z]\S*)?)(?:;(\S+))?\s*$",
)
# These would filter the answers, or override what a job's script asks for.
_MEDDLING = re.compile(r"S(QUEUE|CANCEL|ACCT|INFO)_.*|SBATCH_(TIMELIMIT|MEM_PER_\w+|ARRAY_INX|WAIT)")
_ANSWER_SECONDS = 60


def ask(
    *command: str,
    secrets: Mapping[str, str] | None = None,
    stdin: Any = subprocess.DEVNULL,
    held: Sequence[int] = (),
) -> str:
    """Its output; or an OSError with its words. Ctrl-C does not reach it, so it is never half done."""
    if not shutil.which(command[0]):
        raise OSError(f"there is no {command[0]} on the PATH of this machine")
    try:
        done = subprocess.run(
            command,
            stdin=stdin,
            capture_output=True,
            errors="replace",
            timeout=_ANSWER_SECONDS,
            env=_environment() | dict(secrets or {}),
            pass_fds=held,
            start_new_session=True,
        )
    except subprocess.TimeoutExpired:
        raise OSError(f"{command[0]} timed out") from None
    if done.returncode:
        raise OSError(" ".join(f"{done.stdout} {done.stderr}".split()) or f"{command[0]} failed")
    return done.stdout


class Queue:
    """A job goes by its number, with ";cluster" if Slurm sent it to another.

    A shell in a session of its own cancels the jobs when its input closes, and so also if this process is
    killed. Each submission holds that input open too, so that none comes after it.
    """

    def __init__(self, system: str) -> None:
        self.system, self.jobs = system, set[str]()
        self.shortened: dict[str, int] = {}  # jobs that were given their partition's limit, in seconds
        self._guard: subprocess.Popen[bytes] | None = None

    def submit(
        self, script: str, options: Sequence[str] = (), secrets: Mapping[str, str] | None = None
    ) -> str:
        said = self._hand_in(script, options, secrets)
        for pattern in _NUMBERS:
            if found := re.findall(pattern, said):
                self.add(job := ";".join(filter(None, found[-1])))
                return job
        raise OSError(f"{_COMMANDS[self.system][0]} named no job: {' '.join(said.split())}")

    def _hand_in(self, script: str, options: Sequence[str], secrets: Mapping[str, str] | None) -> str:
        held = self._brief_guard()
        with tempfile.NamedTemporaryFile(suffix=".sh") as file:
            file.write(os.fsencode(script))
            file.seek(0)
            named = [file.name] * (self.system != "lsf")  # bsub reads directives only from its input
            submit = _COMMANDS[self.system][0]
            return ask(submit, *options, *named, secrets=secrets, stdin=file, held=[held])

    def add(self, job: str) -> None:
        self.jobs.add(job)
        self._brief_guard()

    def statuses(self) -> dict[str, Status]:
        """Only Slurm is asked."""
        return {}

    def drop(self, job: str, *, cancel: bool = True) -> None:
        if cancel:
            with suppress(OSError):  # it may have ended
                ask(*self._cancelling([job])[0])
        self.jobs.discard(job)
        self._brief_guard()

    def close(self, tell: Callable[[str], None]) -> None:
        self._dismiss_guard()

    def _dismiss_guard(self) -> bool:
        """Whether its last command went through. Most systems also fail on a job that has ended."""
        guard, self._guard = self._guard, None
        if not guard:
            return True
        with suppress(subprocess.TimeoutExpired):
            guard.communicate(timeout=_ANSWER_SECONDS)
        return guard.returncode == 0

    def _cancelling(self, jobs: Collection[str]) -> list[list[str]]:
        numbers = defaultdict[str, list[str]](list)
        for number, _, cluster in (job.partition(";") for job in jobs):
            numbers[cluster].append(number)
        return [[_COMMANDS[self.system][1], *found, *on(cluster)] for cluster, found in numbers.items()]

    def _last_words(self) -> list[str]:
        return [*map(shlex.join, self._cancelling(self.jobs))]

    def _brief_guard(self) -> int:
        """It carries out the last line that it was given. The result is its input's file descriptor."""
        self._guard = self._guard or subprocess.Popen(
            ["sh", "-c", "trap '' HUP INT TERM; tail -n 1 | sh"],
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
            env=_environment(),
            start_new_session=True,
        )
        assert self._guard.stdin
        self._guard.stdin.write(f"{'; '.join(self._last_words())}\n".encode())
        self._guard.stdin.flush()
        return self._guard.stdin.fileno()


def on(cluster: str) -> list[str]:
    return [f"--clusters={cluster}"] * bool(cluster)


def _environment() -> dict[str, str]:
    return {name: value for name, value in os.environ.items() if not _MEDDLING.fullmatch(name)}
