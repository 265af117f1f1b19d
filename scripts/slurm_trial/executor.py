"""Scenarios in which cells are Slurm jobs."""

import itertools
import signal
from pathlib import Path

from slurm_trial.hosts import NODES, call
from slurm_trial.runs import CELLS, TRIALS, by_executor, each, require
from slurm_trial.slurm import Cluster, Job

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
    run = by_executor(folder, {CELLS[1]: {"seconds": 38}}, "--default-resources=slurm_partition=brief")
    run.succeeds()
    require(run.jobs()[0].state == "TIMEOUT", "Slurm killed a job for time")
    _require_growth(run.jobs())


def memory(cluster: Cluster, folder: Path) -> None:
    """A cell takes more memory than its group asked for."""
    run = by_executor(folder, {CELLS[1]: {"megabytes": 900, "seconds": 5}})
    run.succeeds()
    require(any(job.state == "FAILED" for job in run.jobs()), "Slurm killed a cell for memory")
    _require_growth(run.jobs())
    require(
        len(run.calls(CELLS[0])) == len(run.calls(CELLS[2])) == TRIALS, "no other cell was computed twice"
    )


def limit(cluster: Cluster, folder: Path) -> None:
    """No attempt has enough memory; then the same command, with a cell that needs less."""
    run = by_executor(folder, {CELLS[1]: {"megabytes": 2600, "seconds": 8}}, "--retries", "1")
    run.fails("lack of memory")
    require(len(run.jobs()) == 2, "after two attempts")
    run = by_executor(folder, {})
    run.succeeds()
    require({call.cell for call in run.calls()} == {CELLS[1]}, "the other cells of its group were kept")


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


def interrupt(cluster: Cluster, folder: Path) -> None:
    """Ctrl-C while jobs are being submitted, and while they run; then the same command."""
    run = by_executor(folder, each(seconds=600), *_SINGLY)
    run.until(run.jobs, "a job was submitted")
    run.signal(signal.SIGINT)
    run.fails("Interrupted")
    run = by_executor(folder, each(seconds=600))
    run.until(run.calls, "a cell began")
    run.signal(signal.SIGINT)
    run.fails("Interrupted")
    by_executor(folder, {}).succeeds()


def refusal(cluster: Cluster, folder: Path) -> None:
    """A partition, and an account, that do not exist; and a job that its QOS would hold for ever."""
    by_executor(folder, {}, "--default-resources", "slurm_partition=none").fails("invalid partition")
    by_executor(folder, {}, "--default-resources", "slurm_account=none").fails("account none")
    by_executor(folder, {}, "--default-resources", "slurm_partition=minute").fails("QOSMaxWall")


SCENARIOS = (spread, lost_node, queue, time, memory, limit, partition, cancelled, interrupt, refusal)
