"""Scenarios in which cells are Slurm jobs."""

import itertools
import signal
from pathlib import Path

from slurm_trial.hosts import NODES, call, wait_for
from slurm_trial.runs import CELLS, TRIALS, as_at_an_awkward_site, by_executor, each, require
from slurm_trial.slurm import Cluster, Job, jobs

_OWN_RULE = """
import gpexp
include: gpexp.SNAKEFILE
rule mine:
    input: "results/orthant/own.nc"
    output: "mine.txt"
    shell: "hostname > {output}"
"""
_SINGLY = ("--group-components", "small=1")


def _require_growth(attempts: list[Job]) -> None:
    steps = [
        (job.state == "TIMEOUT", later.time != job.time, later.memory == job.memory)
        for job, later in itertools.pairwise(attempts)
    ]
    require(all(len({*step}) == 1 for step in steps), "each attempt had more of what ran out, and only that")


def spread(cluster: Cluster, folder: Path) -> None:
    """Jobs on every node, under an account, some with two threads."""
    options = ("--default-resources", "slurm_account=science", "--set-threads", "orthant_cell=2")
    run = by_executor(folder, {}, *options, *_SINGLY)
    run.succeeds()
    require({job.node for job in run.jobs()} == set(NODES), "every node had a job")
    require(len(run.calls()) == len(CELLS) * TRIALS, "the custom estimator ran there, once for each trial")


def lost_node(cluster: Cluster, folder: Path) -> None:
    """A node is lost in the middle of a cell."""
    run = by_executor(folder, {CELLS[0]: {"seconds": 5}})
    node = run.until(lambda: run.calls(CELLS[0]), "the cell began")[0].node
    cluster.lose(node)
    run.succeeds()
    require(run.calls(CELLS[0])[-1].node != node, f"another node took over from {node}")


def queue(cluster: Cluster, folder: Path) -> None:
    """The first job ends while the other still waits."""
    cluster.occupy(*NODES[1:])
    run = by_executor(folder, {}, "--group-components=small=3", "--default-resources=slurm_extra=--exclusive")
    run.until(lambda: len(run.jobs()) == 2, "both jobs were submitted")
    run.until(
        lambda: (states := {job.state for job in run.jobs()}) == {"RUNNING", "PENDING"} and states, "one"
    )
    waiting = next(job for job in run.jobs() if job.state == "PENDING")
    call("scontrol", "hold", waiting.number)
    run.until(
        lambda: "Finished jobid" in (folder / "results/logs/snakemake.log").read_text(), "the first ended"
    )
    require({job.state for job in run.jobs()} == {"COMPLETED", "PENDING"}, "one job has ended, and one waits")
    call("scontrol", "release", waiting.number)
    cluster.vacate()
    run.succeeds()


def time(cluster: Cluster, folder: Path) -> None:
    """A cell takes longer than its group asked for."""
    run = by_executor(folder, {CELLS[1]: {"seconds": 45}}, "--default-resources=slurm_partition=brief")
    run.succeeds()
    require(run.jobs()[0].state == "TIMEOUT", "Slurm killed a job for time")
    _require_growth(run.jobs())


def memory(cluster: Cluster, folder: Path) -> None:
    """A cell takes more memory than its group asked for."""
    run = by_executor(folder, {CELLS[1]: {"megabytes": 1300, "seconds": 5}})
    run.succeeds()
    require(len(run.jobs()) > 1, "Slurm killed a job for memory")
    _require_growth(run.jobs())
    require(
        len(run.calls(CELLS[0])) == len(run.calls(CELLS[2])) == TRIALS, "no other cell was computed twice"
    )


def limit(cluster: Cluster, folder: Path) -> None:
    """No attempt has enough memory; then the same command, with a cell that needs less."""
    run = by_executor(folder, {CELLS[1]: {"megabytes": 2600, "seconds": 8}}, "--retries", "1")
    run.fails("lack of memory")
    require(len(run.jobs()) == 2, "after two attempts")
    finished = {call.cell for call in run.calls()} - {CELLS[1]}
    run = by_executor(folder, {})
    run.succeeds()
    require(not finished & {call.cell for call in run.calls()}, "the finished cells of its group were kept")


def partition(cluster: Cluster, folder: Path) -> None:
    """A job asks for more time than its partition allows."""
    options = ("--default-resources=slurm_partition=brief", "--set-resources=orthant_cell:runtime=600")
    run = by_executor(folder, {}, *options)
    run.succeeds()
    require([job.time for job in run.jobs()].count("20:00") == len(CELLS), "it got the partition's limit")


def cancelled(cluster: Cluster, folder: Path) -> None:
    """Somebody cancels a job."""
    run = by_executor(folder, {CELLS[0]: {"seconds": 3}})
    call("scancel", run.until(lambda: run.calls(CELLS[0]), "the cell began")[0].job)
    run.succeeds()


def preempted(cluster: Cluster, folder: Path) -> None:
    """A job is preempted twice, in a run that allows no retries."""
    run = by_executor(folder, {CELLS[1]: {"seconds": 4}}, "--retries=0")
    for earlier in (0, 1):
        run.until(lambda n=earlier: len({call.job for call in run.calls(CELLS[1])}) > n, "the cell began")
        cluster.preempt(run.calls()[-1].node)
    run.succeeds()
    require(
        [job.state for job in run.jobs()] == ["PREEMPTED", "PREEMPTED", "COMPLETED"], "a third job ended it"
    )
    require(
        len({job.memory for job in run.jobs()}) == 1 and "PREEMPTED" in run.screen,
        "with a word, and no more memory",
    )


def forgotten(cluster: Cluster, folder: Path) -> None:
    """Slurm keeps no accounts, and the run sleeps until its jobs have left the queue. One was preempted."""
    run = by_executor(folder, {CELLS[1]: {"seconds": 4}}, *_SINGLY)
    node = run.until(lambda: run.calls(CELLS[1]), "the cell began")[0].node
    run.signal(signal.SIGSTOP)
    cluster.preempt(node)
    wait_for(lambda: run.jobs() and len(jobs("--states=all")) == 1, "Slurm to forget the jobs")
    before = run.jobs()
    run.signal(signal.SIGCONT)
    run.succeeds()
    lost = [job.state for job in before].count("PREEMPTED")
    require(
        0 < len(run.jobs()) - len(before) <= lost < len(before), "only those without a file were repeated"
    )


def site(cluster: Cluster, folder: Path) -> None:
    """An awkward site, which forbids --mem and takes two jobs at a time; and a rule of the user's own."""
    as_at_an_awkward_site()
    folder.mkdir()
    (folder / "Snakefile").write_text(_OWN_RULE)
    run = by_executor(folder, {}, "--default-resources=slurm_partition=whole", *_SINGLY, targets=["mine.txt"])
    run.succeeds()
    require([job.state for job in run.jobs()] == ["COMPLETED"] * 6, "no job failed")
    require((folder / "mine.txt").read_text().strip() in NODES, "the user's rule ran on a node")


def interrupt(cluster: Cluster, folder: Path) -> None:
    """Ctrl-C while jobs are being submitted, and under arrays; SIGTERM; SIGKILL; then the same command."""
    singly = ("--set-resources=orthant_cell:runtime=20", "--slurm-array-jobs=all")
    for number, options, moment in (
        (signal.SIGINT, _SINGLY, "jobs"),
        (signal.SIGINT, singly, "calls"),
        (signal.SIGTERM, (), "calls"),
        (signal.SIGKILL, _SINGLY, "calls"),
    ):
        run = by_executor(folder, each(seconds=600), *options)
        run.until(getattr(run, moment), "its moment")
        run.signal(number)
        run.end() if number == signal.SIGKILL else run.fails("Interrupted")
    run = by_executor(folder, {}, *singly)
    run.succeeds()
    require(sum("_" in job.number for job in run.jobs()) == len(CELLS), "the cells were an array")


def refusal(cluster: Cluster, folder: Path) -> None:
    """No such partition or account; jobs that would wait for ever: above a QOS, with no node, or held."""
    by_executor(folder, {}, "--default-resources", "slurm_partition=none").fails("invalid partition")
    by_executor(folder, {}, "--default-resources", "slurm_account=none").fails("account none")
    by_executor(folder, {}, "--default-resources", "slurm_partition=minute").fails("QOSMaxWall")
    by_executor(folder, {}, "--default-resources", "slurm_partition=empty").fails("PartitionConfig")
    run = by_executor(folder, {}, "--default-resources", "slurm_extra=--hold", "slurm_wait=1")
    run.fails("was still PENDING (JobHeld")
    require("waiting for Slurm: a job is PENDING (JobHeld" in run.screen, "after it had said why it waited")


SCENARIOS = (
    forgotten,
    time,
    lost_node,
    refusal,
    interrupt,
    preempted,
    site,
    memory,
    limit,
    queue,
    partition,
    cancelled,
    spread,
)
