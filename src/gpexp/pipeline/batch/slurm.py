"""A run's jobs on Slurm. They share a name that no other job has, by which they are found and cancelled."""

import re
import shlex
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress

from gpexp.pipeline.batch.queues import Queue, ask, on
from gpexp.pipeline.batch.states import FORGOTTEN, TOO_LONG, Status
from gpexp.pipeline.config import walltime

_MEMORY_LINE = re.compile(r"(?m)^#SBATCH --mem=.*\n")
_SLIGHT_MEMORY = "--mem=100M"  # which any node has
# The looks for which a job may be missing from the queue: without accounts, and with accounts that lag.
_UNLISTED, _UNACCOUNTED = 1, 10


class Slurm(Queue):
    def __init__(self, name: str) -> None:
        super().__init__("slurm")
        self.name, self._clusters, self._unlisted = name, {""}, Counter[str]()
        self._forbids_memory = False

    def submit(
        self, script: str, options: Sequence[str] = (), secrets: Mapping[str, str] | None = None
    ) -> str:
        """A site that refuses even a slight `--mem`, as where jobs get whole nodes, is asked for none."""
        options = [*options, f"--job-name={self.name}"]
        bare = _MEMORY_LINE.sub("", script), [word for word in options if not word.startswith("--mem=")]
        if not self._forbids_memory:
            try:
                return super().submit(script, options, secrets)
            except OSError as refusal:
                if "mem" not in str(refusal).lower() or self._would_take(bare[0], [*bare[1], _SLIGHT_MEMORY]):
                    raise
        job = super().submit(*bare, secrets)
        self._forbids_memory = True
        return job

    def _would_take(self, script: str, options: Sequence[str]) -> bool:
        with suppress(OSError):
            self._hand_in(script, ["--test-only", *options], None)
            return True
        return False

    def add(self, job: str) -> None:
        self._clusters.add(job.partition(";")[2])
        super().add(job)

    def statuses(self) -> dict[str, Status]:
        """The queue lists a job until `MinJobAge` after its end. Then there are the accounts, if any."""
        try:
            listed = self._list("squeue", "--all", "--array", "--states=all", "--format=%i|%T|%r|%P|%a|%l")
        except OSError as error:
            return dict.fromkeys(self.jobs, Status("out of sight", f"squeue: {error}"))
        if missing := self.jobs - listed.keys():
            accounts = {}
            with suppress(OSError):
                numbers = ",".join({re.split("[_;]", job)[0] for job in missing})
                accounts = self._list(
                    "sacct", "-X", "--parsable2", "--format=JobID,State", f"--jobs={numbers}"
                )
            self._unlisted.update(missing)
            for job in missing:
                status = accounts.get(job, Status("unlisted"))
                is_overdue = self._unlisted[job] > (_UNACCOUNTED if job in accounts else _UNLISTED)
                listed[job] = Status(FORGOTTEN) if is_overdue and not status.fate.has_ended else status
        return {job: self._fitted(job, listed[job]) for job in self.jobs}

    def _list(self, *command: str) -> dict[str, Status]:
        found = {}
        for cluster in self._clusters:
            lines = ask(*command, "--noheader", f"--name={self.name}", *on(cluster))
            for number, state, others in re.findall(r"(?m)^([\d_]+)\|(\w+)[^|\n]*\|?(.*)", lines):
                found[number + f";{cluster}" * bool(cluster)] = Status(state, *others.split("|")[:4])
        return found

    def _fitted(self, job: str, status: Status) -> Status:
        """A job that asks for more time than its partition allows gets that limit."""
        number, _, cluster = job.partition(";")
        if (status.state, status.reason) == ("PENDING", TOO_LONG) and job not in self.shortened:
            with suppress(OSError, ValueError):
                limits = ask(
                    "sinfo", "--noheader", "--format=%l", f"--partition={status.partitions}", *on(cluster)
                )
                most = max(walltime.seconds("slurm", limit) for limit in re.findall(r"(?m)^\S+$", limits))
                if not status.walltime[:1].isdigit() or most < walltime.seconds("slurm", status.walltime):
                    limit = f"TimeLimit={walltime.text('slurm', most)}"
                    ask("scontrol", *on(cluster), "update", f"JobId={number}", limit)
                    self.shortened[job] = most
        # Slurm keeps the old reason until it next considers the job.
        return status._replace(reason="") if job in self.shortened and status.reason == TOO_LONG else status

    def close(self, tell: Callable[[str], None]) -> None:
        if not self._dismiss_guard():
            tell(f"Slurm did not answer; cancel the run's jobs with scancel --name={self.name}")

    def _last_words(self) -> list[str]:
        """The name also finds a job whose number never came back. A busy controller is asked again."""
        commands = (
            shlex.join(["scancel", f"--name={self.name}", *on(cluster)]) for cluster in self._clusters
        )
        return [*super()._last_words(), *(f"{command} || {{ sleep 5; {command}; }}" for command in commands)]
