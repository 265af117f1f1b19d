"""Scenarios in which dask workers are Slurm jobs."""

import os
import re
import signal
import time as clock
from pathlib import Path

import psutil

from slurm_trial.hosts import NODES, UNSHARED, call
from slurm_trial.runs import CELLS, TRIALS, as_at_an_awkward_site, by_jobqueue, each, require
from slurm_trial.slurm import Cluster


def spread(cluster: Cluster, folder: Path) -> None:
    """Workers on every node, none of which can see the project's folder."""
    run = by_jobqueue(UNSHARED / folder.name, each(seconds=10), cores=2, memory="2GiB")
    run.until(lambda: {call.node for call in run.calls()} == set(NODES), "every node had a task")
    key = next(
        found
        for process in psutil.process_iter(["environ"])
        if (found := (process.info["environ"] or {}).get("DASK_INTERNAL_INHERIT_CONFIG"))
    )
    shown = [" ".join(process.info["cmdline"] or ()) for process in psutil.process_iter(["cmdline"])]
    scripts = [call("scontrol", "write", "batch_script", job.number, "-") for job in run.jobs()]
    shown += [*scripts, call("scontrol", "--details", "show", "job"), call("sacct", "-Po", "SubmitLine")]
    require(not re.search(f"PRIVATE KEY|{key[500:540]}", "".join(shown)), "no script or command has the key")
    require(set(re.findall(r"(\w+)://", "".join(scripts))) == {"tls"}, "workers are told to speak only TLS")
    for node in ("head", *NODES):
        where = ("-N", node) if node in NODES else ()
        ports = [line for line in call("ss", *where, "-Hltnp").splitlines() if "python" in line]
        places = {line.split()[3].rpartition(".")[0] for line in ports}
        require(places == {"127.0.0", "192.0.2"}, f"{node} listens on the named interface and loopback alone")
    run.succeeds()
    require(not any(call.sees_project for call in run.calls()), "no node saw the project's folder")


def lost_node(cluster: Cluster, folder: Path) -> None:
    """A node is lost in the middle of a cell."""
    run = by_jobqueue(folder, each(seconds=15), jobs=2)
    node = run.until(lambda: run.calls()[2:], "a third trial began")[0].node
    cluster.lose(node)
    run.succeeds()
    require(len(run.calls()) > len(CELLS) * TRIALS, f"what {node} had begun was repeated")
    require(len(run.jobs()) == 3, "and its job replaced")


def queue(cluster: Cluster, folder: Path) -> None:
    """The first job ends while the others wait, for longer than `dask.timeout`."""
    cluster.occupy(*NODES[1:])
    run = by_jobqueue(folder, each(seconds=3), directives=["--exclusive"])
    first = run.until(lambda: run.calls()[2:], "a third trial began")[0]
    call("scontrol", "update", "PartitionName=all", "State=DOWN")  # it takes jobs, and starts none
    try:
        call("scancel", first.job)
        clock.sleep(75)
        states = [job.state for job in run.jobs()]
        require("waiting for workers: their jobs are PENDING" in run.screen, "the run says why it waits")
        require(states == ["CANCELLED", *["PENDING"] * 3], "the first job has ended, and three wait")
    finally:
        call("scontrol", "update", "PartitionName=all", "State=UP")
    cluster.vacate()
    run.succeeds()


def replaced(cluster: Cluster, folder: Path) -> None:
    """Workers reach their time limit. Each trial fits in a job, but the cell does not."""
    run = by_jobqueue(folder, {CELLS[0]: {"seconds": 25}}, jobs=1, walltime="00:01:00", queue="brief")
    run.succeeds()
    require(run.jobs()[0].state == "TIMEOUT", "Slurm killed a job for time")
    require(
        len(run.calls(CELLS[0])) < TRIALS + len(run.jobs()), "only trials that were cut off were repeated"
    )


def time(cluster: Cluster, folder: Path) -> None:
    """A single trial takes longer than the walltime."""
    run = by_jobqueue(
        folder, {CELLS[0]: {"seconds": 92}}, jobs=2, cores=2, walltime="00:01:00", queue="brief"
    )
    run.succeeds()
    first, *_, last = run.jobs()
    require(first.state == "TIMEOUT", "Slurm killed a job for time")
    require(
        first.time != last.time and first.memory == last.memory, "later ones had more, and no more memory"
    )


def memory(cluster: Cluster, folder: Path) -> None:
    """A trial takes more memory than a job has. The walltime is more than the partition allows."""
    run = by_jobqueue(folder, {CELLS[1]: {"megabytes": 1000, "seconds": 3}}, jobs=1, queue="brief")
    run.succeeds()
    first, *_, last = run.jobs()
    require(first.memory != last.memory and first.time == last.time, "the next had more, and no more time")
    require(last.time == "20:00", "which is the partition's limit")


def limit(cluster: Cluster, folder: Path) -> None:
    """Twice the memory is more than a node has."""
    run = by_jobqueue(folder, {CELLS[1]: {"megabytes": 3100, "seconds": 5}}, jobs=1, memory="3GiB")
    run.fails("memory")
    run = by_jobqueue(folder, {}, jobs=1)
    run.succeeds()
    require({call.cell for call in run.calls()} == {CELLS[1]}, "the other cells were kept")


def too_long(cluster: Cluster, folder: Path) -> None:
    """A trial takes longer than any job may, and a longer job is taken but never started."""
    orders = {CELLS[0]: {"seconds": 600}}
    run = by_jobqueue(folder, orders, jobs=1, walltime="00:01:00", queue="minute", wait=180)
    run.fails("lack of walltime")
    require([job.node for job in run.jobs() if job.time == "2:00"] == [""], "a longer job was tried once")


def interrupt(cluster: Cluster, folder: Path) -> None:
    """Ctrl-C while jobs are being submitted, and while they run; two kills; then the same command."""
    run = by_jobqueue(folder, each(seconds=600), jobs=20, directives=["--begin=now+1hour"])
    run.until(run.jobs, "a job was submitted")
    run.signal(signal.SIGINT)
    run.fails("Interrupted")
    run = by_jobqueue(folder, each(seconds=600), jobs=2)
    run.until(run.calls, "a cell began")
    run.signal(signal.SIGINT)
    run.fails("Interrupted")
    run = by_jobqueue(folder, each(seconds=600), jobs=1)
    run.until(run.calls, "a cell began")
    run.signal(signal.SIGKILL)
    run.end()
    run = by_jobqueue(folder, {}, jobs=2, directives=["--hold"])
    run.until(lambda: run.jobs()[1:], "its jobs were submitted")
    for group in {os.getpgid(child.pid) for child in psutil.Process(run.process.pid).children()}:
        os.killpg(group, signal.SIGKILL)  # the dispatcher's too
    run.end()
    by_jobqueue(folder, {}, jobs=1).succeeds()


def preempted(cluster: Cluster, folder: Path) -> None:
    """The only job is preempted three times, each early in the same task."""
    run = by_jobqueue(folder, {CELLS[0]: {"seconds": 6}}, jobs=1, doublings=0)
    for earlier in range(3):
        run.until(lambda n=earlier: len({call.job for call in run.calls(CELLS[0])}) > n, "the cell began")
        cluster.preempt(run.calls()[-1].node)
    run.succeeds()
    require([job.state for job in run.jobs()[:-1]] == ["PREEMPTED"] * 3, "a fourth job ended it")
    require("PREEMPTED" in run.screen, "and the run said why")


def site(cluster: Cluster, folder: Path) -> None:
    """An awkward site, which forbids --mem; then a memory request among the directives."""
    as_at_an_awkward_site()
    run = by_jobqueue(folder, {}, jobs=1, cores=2, memory="2GiB", queue="whole")
    run.succeeds()
    require(
        [(job.cores, job.time) for job in run.jobs()] == [("2", "30:00")], "the job had the config's size"
    )
    run = by_jobqueue(folder / "second", {}, jobs=1, directives=["--mem-per-cpu=900M", "-J mine"])
    run.succeeds()
    require([job.memory for job in run.jobs()] == ["900M"], "and then the directive's memory")


def refusal(cluster: Cluster, folder: Path) -> None:
    """No such partition; one that has no nodes; and jobs that fail before a worker starts."""
    by_jobqueue(folder, {}, queue="none").fails("invalid partition")
    by_jobqueue(folder, {}, queue="empty").fails("PartitionConfig")
    by_jobqueue(folder, {}, jobs=1, prologue=["exit 3"]).fails("the last as FAILED")


SCENARIOS = (
    too_long,
    time,
    replaced,
    lost_node,
    queue,
    preempted,
    refusal,
    interrupt,
    memory,
    limit,
    site,
    spread,
)
