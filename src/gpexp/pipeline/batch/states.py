"""What each of Slurm's job states, and each reason for waiting, means to a run."""

import re
from enum import Enum, auto
from typing import NamedTuple


class Fate(Enum):
    RUNNING = auto()
    QUEUED = auto()  # its turn will come, though that can take days
    STALLED = auto()  # it should have moved on by now, or somebody has to act
    REFUSED = auto()  # Slurm has taken it, and will never run it
    OUSTED = auto()  # it ended through no fault of its own
    FAILED = auto()
    DONE = auto()
    FORGOTTEN = auto()  # Slurm no longer knows of it

    @property
    def has_ended(self) -> bool:
        return self not in (Fate.RUNNING, Fate.QUEUED, Fate.STALLED)


FORGOTTEN, TOO_LONG = "unknown to Slurm", "PartitionTimeLimit"
MOST_OUSTED = 10  # times in a row; after that, the work is unlikely ever to be left alone for long enough
NOTICE_SECONDS = 30  # of waiting, after which the user hears why

# Any other state stalls. Most pass in seconds, such as CONFIGURING, COMPLETING and STAGE_OUT.
_STATES = {
    Fate.RUNNING: "RUNNING",
    Fate.QUEUED: "PENDING|SUSPENDED|REQUEUED|REQUEUE_FED|REVOKED",
    Fate.REFUSED: "DEADLINE|RESV_DEL_HOLD",
    Fate.OUSTED: "PREEMPTED|NODE_FAIL|BOOT_FAIL|LAUNCH_FAILED|RECONFIG_FAIL",
    Fate.FAILED: "FAILED|CANCELLED|TIMEOUT|OUT_OF_MEMORY",
    Fate.DONE: "COMPLETED",
    Fate.FORGOTTEN: FORGOTTEN,
}
# With any other reason a job is queued: behind others, a limit that they share, or maintenance.
_REASONS = {
    Fate.REFUSED: rf"(QOS|Assoc)Max\w*Per(Job|Node)\w*|QOSMin\w+|MaxMemPerLimit|{TOO_LONG}|PartitionConfig"
    "|BadConstraints|Invalid(Account|QOS)|(Account|QOS)NotAllowed|DependencyNeverSatisfied|DeadLine"
    "|ReservationDeleted",
    Fate.OUSTED: "JobHoldMaxRequeue|launch.failed.*",
    Fate.STALLED: r"JobHeld\w+|.* held.*|Partition(Inactive|NodeLimit)|AccountingPolicy"
    r"|(QOS|Assoc)Grp(\w+(?<!Run)Minutes|Wall)(Limit)?|(QOS|Association)TimeLimit",  # a budget that is spent
}


class Status(NamedTuple):
    state: str
    reason: str = ""
    partitions: str = ""
    account: str = ""
    walltime: str = ""

    def __str__(self) -> str:
        return self.state + f" ({self.reason})" * (self.reason not in ("", "None"))

    @property
    def fate(self) -> Fate:
        if self.state != "PENDING":
            return _match(_STATES, self.state, Fate.STALLED)
        if (self.reason, self.account) == ("InvalidAccount", "(null)"):
            return Fate.QUEUED  # a Slurm that keeps no accounts says so of jobs that it then runs
        fate = _match(_REASONS, self.reason, Fate.QUEUED)
        # The reason is that of one partition, and another may yet take the job.
        return Fate.STALLED if fate is Fate.REFUSED and "," in self.partitions else fate


def _match(patterns: dict[Fate, str], text: str, otherwise: Fate) -> Fate:
    return next((fate for fate, pattern in patterns.items() if re.fullmatch(pattern, text)), otherwise)
