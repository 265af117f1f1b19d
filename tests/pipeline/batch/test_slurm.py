"""Slurm's words, from commands that stand in for it. scripts/try_slurm.py hears them from a real one."""

import subprocess
import sys

import pytest
from support import wait_for

from gpexp.pipeline.batch.queues import Queue
from gpexp.pipeline.batch.slurm import Slurm
from gpexp.pipeline.batch.states import Fate, Status

# Every state of squeue(1), and every reason there, with some of each family that it only outlines.
STATES = {
    Fate.RUNNING: "RUNNING",
    Fate.QUEUED: "PENDING SUSPENDED REQUEUED REQUEUE_FED REVOKED",
    Fate.STALLED: "COMPLETING CONFIGURING RESIZING SIGNALING STAGE_OUT STOPPED REQUEUE_HOLD SPECIAL_EXIT NEW",
    Fate.REFUSED: "DEADLINE RESV_DEL_HOLD",
    Fate.OUSTED: "PREEMPTED NODE_FAIL BOOT_FAIL",
    Fate.FAILED: "FAILED CANCELLED TIMEOUT OUT_OF_MEMORY",
    Fate.DONE: "COMPLETED",
}
REASONS = {
    Fate.QUEUED: """None Priority Resources BeginTime Cleaning Dependency Licenses Prolog Reservation
        NodeDown FrontEndDown PartitionDown ReqNodeNotAvail WaitingForScheduling SystemFailure
        JobLaunchFailure TimeLimit NonZeroExitCode InactiveLimit AssociationJobLimit
        AssociationResourceLimit QOSJobLimit QOSResourceLimit QOSUsageThreshold AssocGrpCpuLimit
        QOSGrpCPURunMinutesLimit AssocMaxJobsLimit AssocMaxSubmitJobLimit QOSMaxJobsPerUserLimit
        QOSMaxMemoryPerUser MaxCpuPerAccount JobArrayTaskLimit SomethingNew""",
    Fate.STALLED: """JobHeldAdmin JobHeldUser PartitionInactive PartitionNodeLimit AccountingPolicy
        QOSTimeLimit AssociationTimeLimit AssocGrpCPUMinutesLimit AssocGrpBillingMinutes QOSGrpWallLimit""",
    Fate.REFUSED: """BadConstraints DependencyNeverSatisfied InvalidAccount InvalidQOS PartitionTimeLimit
        PartitionConfig AccountNotAllowed QOSNotAllowed MaxMemPerLimit QOSMaxWallDurationPerJobLimit
        QOSMinGRES AssocMaxCpuMinutesPerJobLimit QOSMaxMemoryPerNode QOSMinCpuNotSatisfied DeadLine
        ReservationDeleted""",
    Fate.OUSTED: "JobHoldMaxRequeue",
}


@pytest.fixture
def slurm(queue):
    yield (jobs := Slurm("ours"))
    jobs.close(print)


def test_every_state_and_reason_has_its_fate():
    found = {state: Status(state).fate for states in STATES.values() for state in states.split()}
    assert found == {state: fate for fate, states in STATES.items() for state in states.split()}
    found = {why: Status("PENDING", why).fate for reasons in REASONS.values() for why in reasons.split()}
    assert found == {why: fate for fate, reasons in REASONS.items() for why in reasons.split()}
    assert Status("PENDING", "launch failed requeued held").fate is Fate.OUSTED
    assert Status("PENDING", "PartitionConfig", "short,long").fate is Fate.STALLED
    assert Status("PENDING", "InvalidAccount", "all", "(null)").fate is Fate.QUEUED


@pytest.mark.parametrize(
    ("system", "said", "cancelled"),
    [
        ("slurm", "You have 3 projects\n3\nSubmitted batch job 987654\n12\n", "987654"),
        ("slurm", "Quota: 3 of 5 GB\n987654;far", "987654 --clusters=far"),
        ("slurm", "Submitted batch job 7 on cluster far", "7 --clusters=far"),
        ("pbs", "Node 3 is down\n987654.head1.site\n2.5", "987654.head1.site"),
        ("sge", 'Hall 3\nYour job 987654 ("gpexp") has been submitted', "987654"),
        ("lsf", "Hall 3\nJob <987654> is submitted to queue <q1>.", "987654"),
    ],
)
def test_only_the_job_that_was_submitted_is_cancelled(queue, stand_in, system, said, cancelled):
    stand_in(**dict.fromkeys(("sbatch", "qsub", "bsub"), f"echo '{said}'"))
    stand_in(**dict.fromkeys(("scancel", "qdel", "bkill"), 'echo "$@" >> cancelled'))
    (jobs := Queue(system)).submit("")
    jobs.close(print)
    assert (queue.parent / "work/cancelled").read_text() == f"{cancelled}\n"


def test_a_process_that_is_killed_as_it_submits_still_leaves_no_job(queue, stand_in):
    stand_in(
        sbatch="kill -9 $PPID; sleep 0.2; touch queued", scancel='test -e queued && touch -- "$QUEUE/$1"'
    )
    code = "from gpexp.pipeline.batch.slurm import Slurm; Slurm('ours').submit('')"
    assert subprocess.run([sys.executable, "-c", code]).returncode == -9
    wait_for((queue / "--name=ours").exists)


def test_a_job_that_has_left_the_queue_is_looked_up_in_the_accounts_or_else_forgotten(slurm, stand_in):
    def fates():
        return [status.fate for _, status in sorted(slurm.statuses().items())]

    for _ in range(3):
        slurm.submit("")
    stand_in(squeue="", sacct="printf '1|CANCELLED by 0\\n2|RUNNING\\n'")
    assert [fates(), fates()] == [
        [Fate.FAILED, Fate.RUNNING, last] for last in (Fate.STALLED, Fate.FORGOTTEN)
    ]
    assert [fates() for _ in range(9)][-1] == [Fate.FAILED, Fate.FORGOTTEN, Fate.FORGOTTEN]


def test_a_queue_that_does_not_answer_has_forgotten_nothing(slurm, stand_in, monkeypatch):
    job = slurm.submit("")
    stand_in(squeue="echo Unable to contact slurm controller >&2; exit 1")
    statuses = {slurm.statuses()[job] for _ in range(3)}
    assert [(status.fate, "Unable to contact" in str(status)) for status in statuses] == [
        (Fate.STALLED, True)
    ]
    monkeypatch.setenv("SQUEUE_PARTITION", "another")
    stand_in(squeue='test -n "$SQUEUE_PARTITION" || echo "1|RUNNING"')
    assert slurm.statuses()[job].fate is Fate.RUNNING


def test_memory_is_left_out_only_where_the_site_forbids_any(slurm, queue):
    (queue / "refusal").write_text("Memory specification can not be satisfied")
    (queue / "forbidden").write_text("--mem=64G")
    with pytest.raises(OSError, match="Memory specification"):
        slurm.submit("#SBATCH --mem=64G\n")
    (queue / "forbidden").write_text("--mem")
    slurm.submit("#SBATCH --mem=1G\n#SBATCH -t 5\n")
    slurm.submit("", ["--mem=1000", "-t", "5"])
    assert (queue / "1.sh").read_text() == "#SBATCH -t 5\n"
    assert (queue / "2.arguments").read_text().startswith("-t 5 --job-name=ours ")
