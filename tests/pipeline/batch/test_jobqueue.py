"""Job scripts, and real workers on loopback under commands that stand in for a batch system."""

import asyncio
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import dask
import psutil
import pytest
import xarray as xr
from distributed import Client, Worker
from support import have_ended, started, wait_for, write_config

import gpexp
from gpexp.pipeline.batch.growth import Request
from gpexp.pipeline.batch.jobqueue import queued_cluster
from gpexp.pipeline.batch.script import SECRET, written
from gpexp.pipeline.config.dask_settings import DaskSettings

LOOPBACK = next(name for name in psutil.net_if_addrs() if name.startswith("lo"))
SYSTEMS = ("slurm", "pbs", "sge", "lsf")


def settings(system, **changes):
    asked = {"interface": LOOPBACK, "jobs": 1, "cores": 8, "memory": "16GiB", "walltime": "1-02:30:10"}
    return DaskSettings(
        "local", 0.4, jobqueue={"system": system, "doublings": 3, "wait": 3600} | asked | changes
    )


def script(system, **changes):
    asked = settings(system, **changes)
    return written(asked, "tls://127.0.0.1:1", "job", "secret", Request.of(asked.jobqueue))


def worker_of(fleet, script):
    name = re.search(r"--name (\S+)", script.read_text())[1]
    options = {"security": fleet.scheduler.security, "dashboard_address": "127.0.0.1:0"}
    return Worker(fleet.scheduler.address, name=name, **options)


async def until(condition):
    while not condition():
        await asyncio.sleep(0.01)


def with_cluster(queue, system, action=None, **changes):
    async def use():
        scratch = queue.parent / "gpexp-scratch"
        async with queued_cluster(settings(system, **changes), scratch, asyncio.Event(), print) as fleet:
            return action and await asyncio.wait_for(action(fleet), 60)

    return asyncio.run(use())


@pytest.mark.parametrize(
    ("system", "lines"),
    [
        ("slurm", ["#SBATCH --cpus-per-task=8", "#SBATCH --mem=16G", "#SBATCH -t 1-02:30:10"]),
        ("pbs", ["#PBS -l select=1:ncpus=8:mem=16384MB", "#PBS -l walltime=26:30:10"]),
        ("sge", ["#$ -pe smp 8", "#$ -l mem_free=2048M", "#$ -l h_rt=26:30:10", "#$ -S /bin/bash"]),
        ("lsf", ["#BSUB -n 8", '#BSUB -R "span[hosts=1]"', "#BSUB -W 26:31"]),
        ("lsf", ["#BSUB -M 16384MB", '#BSUB -R "rusage[mem=16384MB]"']),
    ],
)
def test_each_scheduler_is_asked_in_its_own_words(queue, system, lines):
    assert set(lines) <= set(script(system).splitlines())


@pytest.mark.parametrize(
    ("system", "directives", "pattern", "lines"),
    [
        ("slurm", ["--mem-per-cpu=1G"], "--mem.*", ["--mem-per-cpu=1G"]),
        ("slurm", ["--mem-bind=local", "-c 8"], "--mem=.*|-c.*8", ["--mem=16G", "-c 8"]),
        ("slurm", ["--time=26:30:10"], "-t.*:10", ["-time=26:30:10"]),
        ("pbs", ["-l select=1:ncpus=8:mem=2GB"], "-l .*(?:cpus|mem).*", ["-l select=1:ncpus=8:mem=2GB"]),
        ("pbs", ["-l mem=2GB", "-q highmem"], "-l .*(?:cpus|mem).*", ["-l ncpus=8", "-l mem=2GB"]),
        ("pbs", ["-l select=1:model=bro"], "-l select.*", ["-l select=1:ncpus=8:mem=16384MB:model=bro"]),
        ("sge", ["-q highmem.q"], "-l .*mem.*", ["-l mem_free=2048M"]),
        ("sge", ["-pe threads 8", "-l h_vmem=4G"], "-pe .*|-l .*mem.*", ["-pe threads 8", "-l h_vmem=4G"]),
        ("lsf", ["-R rusage[mem=2GB]"], "-M .*|rusage.*", ["rusage[mem=2GB]"]),
    ],
)
def test_a_directive_takes_the_place_of_ours_for_the_same_thing_only(
    queue, system, directives, pattern, lines
):
    settings(system, directives=directives).checked()
    header = script(system, directives=directives).partition("\ncd ")[0]
    assert re.findall(pattern, header) == lines


@pytest.mark.parametrize(
    ("system", "directive"),
    [
        ("slurm", "-c1"),
        ("slurm", "--time=5"),
        ("slurm", "-t UNLIMITED"),
        ("slurm", "--nodes=2"),
        ("pbs", "-l select=1:ncpus=1"),
        ("sge", "-pe smp 2"),
    ],
)
def test_a_directive_that_contradicts_the_size_is_refused(system, directive):
    with pytest.raises(ValueError, match="directives"):
        settings(system, directives=[directive]).checked()


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_users_jobqueue_yaml_may_name_the_queue_and_drop_lines_but_not_change_the_size(queue, system):
    usual = script(system, queue="theirs")
    theirs = {
        "resource-spec": "ncpus=1",
        "job-mem": "1G",
        "job-cpu": 1,
        "ncpus": 1,
        "mem": 9,
        "queue": "theirs",
    }
    with dask.config.set({f"jobqueue.{system}.{key}": value for key, value in theirs.items()}):
        assert script(system) == usual
    with dask.config.set({f"jobqueue.{system}.job-directives-skip": ["mem"]}):
        assert not re.search("(?m)^#.*mem", script(system))


def test_a_users_own_forms_are_kept(queue):
    assert "#BSUB -W 2:30\n" in script("lsf", walltime="2:30")
    with_cluster(queue, "slurm", directives=["--export=NONE", "-J mine"])
    assert (queue / "1.arguments").read_text().startswith(f"--export={SECRET} --job-name=mine-")


def test_without_a_home_the_key_is_in_the_project(queue, monkeypatch):
    async def find(fleet):
        return [folder.stat().st_mode & 0o777 for folder in Path().glob(".gpexp-*")]

    monkeypatch.setenv("HOME", str(queue / "none"))
    assert with_cluster(queue, "pbs", find) == [0o700]
    assert not list(Path().glob(".gpexp-*"))


@pytest.mark.parametrize("system", SYSTEMS)
def test_the_key_reaches_the_job_but_not_its_script_and_the_projects_folder_may_be_missing(queue, system):
    async def run_job(fleet):
        os.rename(queue.parent / "work", queue.parent / "elsewhere")
        assert all(folder.stat().st_mode & 0o077 == 0 for folder in Path.home().glob(".gpexp-*"))
        variable = (queue / "1.variable").read_text()
        assert bool(variable) == (system in ("slurm", "lsf"))
        env = os.environ | {SECRET: variable, "TMPDIR": str(queue)}
        subprocess.run(["bash", queue / "1.sh"], env=env, cwd="/", check=True)

    (python := queue / "python").write_text(f"#!/bin/sh\necho ${SECRET}\n")
    python.chmod(0o755)
    with_cluster(queue, system, run_job, python=str(python))
    (log,) = queue.glob("gpexp-*-0.*")
    key = log.read_text().strip()
    assert len(key) > 1000
    assert key[500:540] not in (queue / "1.sh").read_text() + (queue / "1.arguments").read_text()
    assert (queue / "1.cancelled").exists()
    assert not list(Path.home().glob(".gpexp-*"))


@pytest.mark.parametrize("system", SYSTEMS)
def test_a_refusal_is_shown_in_the_schedulers_words(queue, system):
    (queue / "forbidden").write_text(".")
    (queue / "refusal").write_text("No such queue.\nJob not submitted.")
    with pytest.raises(OSError, match=f"with {system}: No such queue. Job not submitted.$"):
        with_cluster(queue, system)


def test_jobs_that_keep_ending_with_nothing_done_are_not_replaced_for_ever(queue):
    async def come_and_go(fleet):
        for number in "123":
            await until((queue / f"{number}.sh").exists)
            async with worker_of(fleet, queue / f"{number}.sh"):
                pass
        await until(lambda: fleet.failure)
        return fleet.failure

    assert with_cluster(queue, "sge", come_and_go).startswith("3 batch jobs in a row ended")
    assert len(list(queue.glob("*.sh"))) == len(list(queue.glob("[0-9]*.cancelled"))) == 3


@pytest.mark.parametrize(
    ("status", "jobs", "words"),
    [
        ("FAILED", 3, "the last as FAILED"),
        pytest.param("PREEMPTED", 11, "the last as PREEMPTED", marks=pytest.mark.slow),
        ("PENDING|PartitionConfig", 1, "never run"),
    ],
)
def test_jobs_that_end_or_stick_without_a_worker_are_named(queue, status, jobs, words):
    async def fail(fleet):
        await until(lambda: fleet.failure)
        return fleet.failure

    for number in range(20):
        (queue / f"{number}.status").write_text(status)
    assert words in with_cluster(queue, "slurm", fail)
    assert len(list(queue.glob("*.sh"))) == jobs


async def dying_on_a_task(fleet, queue, status, is_enough):
    """The key of a task on which the worker of each new job dies, as the job gets that status."""
    address, security = fleet.scheduler.address, fleet.scheduler.security
    async with Client(address, security=security, asynchronous=True, set_as_default=False) as client:
        future = client.submit(asyncio.sleep, 600)
        while not is_enough():
            await asyncio.sleep(0.2)  # for a job to be replaced
            last = max(queue.glob("*.sh"), key=lambda file: int(file.stem))
            async with worker_of(fleet, last) as worker:
                await until(lambda: worker.state.executing)
                last.with_suffix(".status").write_text(status)
                await fleet.scheduler.remove_worker(worker.address, stimulus_id="killed")
        return future.key


def memories(queue):
    scripts = sorted(queue.glob("*.sh"), key=lambda file: int(file.stem))
    return [re.search(r"--mem=(\w+)", file.read_text())[1] for file in scripts]


@pytest.mark.slow
def test_a_task_that_kills_its_workers_gets_larger_jobs_until_the_queue_refuses_them(queue):
    async def die(fleet):
        key = await dying_on_a_task(fleet, queue, "RUNNING", lambda: fleet.growth.hopeless)
        return fleet.growth.hopeless[key]

    (queue / "forbidden").write_text("mem=64G")
    assert "for lack of memory; their jobs had 32.00 GiB" in with_cluster(queue, "slurm", die)
    assert memories(queue) == sorted(memories(queue))
    assert set(memories(queue)) == {"16G", "32G"}
    assert len(list(queue.glob("[0-9]*.cancelled"))) == len(memories(queue))


def test_a_task_whose_jobs_are_preempted_lacks_nothing(queue):
    with_cluster(
        queue, "slurm", lambda fleet: dying_on_a_task(fleet, queue, "PREEMPTED", (queue / "4.sh").exists)
    )
    assert set(memories(queue)) == {"16G"}


def test_a_larger_job_that_never_starts_gives_way_to_one_of_the_first_size(queue):
    async def grow(fleet):
        first = fleet.growth.request
        async with worker_of(fleet, queue / "1.sh"):
            fleet.growth.cut_off(["task"], first, age=3600, busy=3600)
        await until((queue / "3.sh").exists)

    with_cluster(queue, "sge", grow, walltime="1:00:00", wait=1.6)
    assert [re.search(r"h_rt=(\d+)", (queue / f"{n}.sh").read_text())[1] for n in "123"] == ["01", "02", "01"]


def test_a_job_that_is_too_long_for_its_partition_gets_the_partitions_limit(queue, stand_in):
    (queue / "1.status").write_text("PENDING|PartitionTimeLimit|short")
    (queue / "2.status").write_text("PENDING|Priority|short")
    stand_in(sinfo="echo 30:00", scontrol='echo "$@" >> "$QUEUE/updates"')
    with_cluster(queue, "slurm", lambda fleet: until(lambda: fleet.growth.request.walltime == 1800), jobs=2)
    assert (queue / "updates").read_text() == "update JobId=1 TimeLimit=00:30:00\n"


@pytest.mark.slow
def test_a_run_outlives_its_first_job_while_the_others_wait_and_replaces_it(queue):
    work, jobs = Path.cwd(), []
    asked = f"interface: {LOOPBACK}, jobs: 12, cores: 1, memory: 2GB, walltime: '00:10:00'"
    write_config(
        work,
        "learning_curves: {one: {kernel: rbf, noise_variance: 1, n: 20, draws: 24}}\n"
        f"dask: {{timeout: 8, jobqueue: {{{asked}, python: {queue / 'python'}}}}}",
    )
    # A worker notes the draws of each task. That of the first job stalls in its second task.
    (queue / "sitecustomize.py").write_text(
        "import os, time\n"
        "from gpexp.pipeline.execution import worker\n"
        "def noted(*arguments, run=worker.run_task, done=[]):\n"
        "    print('task of', len(arguments[-1] or ()), flush=True)\n"
        "    time.sleep(600 * len(done) * (os.environ['JOB'] == '1'))\n"
        "    done.append(1)\n"
        "    return run(*arguments)\n"
        "worker.run_task = noted\n"
    )
    (queue / "python").write_text(
        f'#!/bin/sh\nPYTHONPATH="$QUEUE:$PYTHONPATH" exec "{sys.executable}" "$@" --no-nanny\n'
    )
    (queue / "python").chmod(0o755)

    def start(number):
        wait_for((queue / f"{number}.sh").exists)
        env = os.environ | {SECRET: (queue / f"{number}.variable").read_text(), "JOB": str(number)}
        jobs.append(psutil.Popen(["bash", queue / f"{number}.sh"], env=env, start_new_session=True))

    def tasks():
        logs = "".join(log.read_text() for log in work.glob("results/logs/dask/*.log"))
        return [int(size) for size in re.findall(r"task of (\d+)", logs)]

    study = "results/learning_curves/one.nc"
    with started("gpexp", "run", study, "--cores", 1, cwd=work, log=work / "log") as run:
        try:
            start(1)
            wait_for(lambda: len(tasks()) == 2)
            time.sleep(2)  # for its first result to be fetched
            os.killpg(jobs[0].pid, signal.SIGKILL)
            wait_for((queue / "13.sh").exists)
            with pytest.raises(psutil.TimeoutExpired):
                run.wait(8)  # more than dask.timeout without a worker
            start(13)
            assert run.wait(120) == 0, (work / "log").read_text()
            wait_for(lambda: have_ended(jobs))
        finally:
            for job in jobs:
                if not have_ended([job]):
                    os.killpg(job.pid, signal.SIGKILL)
                job.wait()
    assert set(tasks()) == {0, 2}  # 24 draws for the 12 workers asked for
    assert len(tasks()) == 13 + 1  # what the first job had finished was not lost with it
    assert len(list(queue.glob("*.sh"))) == len(list(queue.glob("[0-9]*.cancelled"))) == 13
    direct = gpexp.learning_curve(gpexp.RBF(), 20, noise_variance=1, draws=24)
    xr.testing.assert_equal(gpexp.open_results(study).squeeze(drop=True), direct)
