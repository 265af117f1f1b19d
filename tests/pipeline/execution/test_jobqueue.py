"""Job scripts, and real workers on loopback under commands that stand in for a batch system."""

import asyncio
import os
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest
import xarray as xr
from distributed import Client, Worker
from support import have_ended, started, wait_for, write_config

import gpexp
from gpexp.pipeline.config.dask_settings import DaskSettings
from gpexp.pipeline.execution import batch, slurm
from gpexp.pipeline.execution.growth import Request
from gpexp.pipeline.execution.jobqueue import queued_cluster

LOOPBACK = next(name for name in psutil.net_if_addrs() if name.startswith("lo"))
SUBMIT = {"slurm": "sbatch", "pbs": "qsub", "sge": "qsub", "lsf": "bsub"}
# It files each job under its number, and starts none.
QUEUE = """#!/bin/bash
cd "$QUEUE"
if [ -e refusal ]; then cat refusal >&2; exit 1; fi
n=$(( $(ls | grep -c 'sh$') + 1 ))
echo "$@" > $n.arguments
printf %s "$DASK_INTERNAL_INHERIT_CONFIG" > $n.variable
if [ $# = 0 ]; then cat; else cat "${@: -1}"; fi > script && mv script $n.sh
echo "Job <$n> is submitted"
"""


@pytest.fixture
def queue(tmp_path, monkeypatch):
    for name in ("queue", "home", "work", "gpexp-scratch"):
        (tmp_path / name).mkdir()
    folder, cancel = tmp_path / "queue", '#!/bin/sh\ntouch "$QUEUE/$1.cancelled"\n'
    commands = dict.fromkeys(SUBMIT.values(), QUEUE) | dict.fromkeys(("scancel", "qdel", "bkill"), cancel)
    commands["squeue"] = '#!/bin/sh\ncat "$QUEUE/reason"\n'
    for name, text in commands.items():
        (folder / name).write_text(text)
        (folder / name).chmod(0o755)
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    monkeypatch.setenv("QUEUE", str(folder))
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.delenv("SBATCH_EXPORT", raising=False)
    monkeypatch.setattr("tempfile.tempdir", None)
    monkeypatch.chdir(tmp_path / "work")
    return folder


def settings(system, **changes):
    asked = {"interface": LOOPBACK, "jobs": 1, "cores": 8, "memory": "16GiB", "walltime": "1-02:30:10"}
    return DaskSettings(
        "local", 1, jobqueue={"system": system, "doublings": 3, "wait": 3600} | asked | changes
    )


def script(system, **changes):
    asked = settings(system, **changes)
    return batch.new_job(asked, "tls://127.0.0.1:1", "job", "secret", Request.of(asked.jobqueue)).job_script()


def with_cluster(queue, system, action=None, **changes):
    async def use():
        scratch = queue.parent / "gpexp-scratch"
        async with queued_cluster(settings(system, **changes), scratch, asyncio.Event()) as fleet:
            return action and await action(fleet)

    return asyncio.run(use())


@pytest.mark.parametrize(
    ("system", "lines"),
    [
        ("slurm", ["#SBATCH --cpus-per-task=8", "#SBATCH --mem=16G", "#SBATCH -t 1-02:30:10"]),
        ("pbs", ["#PBS -l select=1:ncpus=8:mem=16GB", "#PBS -l walltime=26:30:10"]),
        ("sge", ["#$ -pe smp 8", "#$ -l mem_free=2048M", "#$ -l h_rt=26:30:10", "#$ -S /bin/bash"]),
        ("lsf", ["#BSUB -n 8", '#BSUB -R "span[hosts=1]"', "#BSUB -W 26:31"]),
        ("lsf", ["#BSUB -M 16384MB", '#BSUB -R "rusage[mem=16384MB]"']),
    ],
)
def test_each_scheduler_is_asked_in_its_own_words(queue, system, lines):
    assert set(lines) <= set(script(system).splitlines())


def test_a_users_own_forms_are_kept(queue):
    assert "#BSUB -W 2:30\n" in script("lsf", walltime="2:30")
    text = script("lsf", directives=["-M 2GB", "-R rusage[mem=2GB]"])
    assert re.findall(r"-M .*|rusage.*", text) == ["-M 2GB", "rusage[mem=2GB]"]
    text = script("sge", directives=["-pe threads 8", "-l h_vmem=4G"])
    assert re.findall(r"-pe .*|-l \w*mem.*", text) == ["-pe threads 8", "-l h_vmem=4G"]
    with_cluster(queue, "slurm", directives=["--export=NONE"])
    assert (queue / "1.arguments").read_text().startswith(f"--export={batch.SECRET} ")


@pytest.mark.parametrize("system", SUBMIT)
def test_the_key_reaches_the_job_but_not_its_script_and_the_projects_folder_may_be_missing(queue, system):
    async def run_job(fleet):
        os.rename(queue.parent / "work", queue.parent / "elsewhere")
        assert all(folder.stat().st_mode & 0o077 == 0 for folder in Path.home().glob(".gpexp-*"))
        variable = (queue / "1.variable").read_text()
        assert bool(variable) == (system in ("slurm", "lsf"))
        env = os.environ | {batch.SECRET: variable, "TMPDIR": str(queue)}
        subprocess.run(["bash", queue / "1.sh"], env=env, cwd="/", check=True)

    (python := queue / "python").write_text(f"#!/bin/sh\necho ${batch.SECRET}\n")
    python.chmod(0o755)
    with_cluster(queue, system, run_job, python=str(python))
    (log,) = queue.glob("gpexp-scratch-0.*")
    key = log.read_text().strip()
    assert len(key) > 1000
    assert key[500:540] not in (queue / "1.sh").read_text() + (queue / "1.arguments").read_text()
    assert (queue / "1.cancelled").exists()
    assert not list(Path.home().glob(".gpexp-*"))


@pytest.mark.parametrize("system", SUBMIT)
def test_a_refusal_is_shown_in_the_schedulers_words(queue, system):
    (queue / "refusal").write_text("No such queue.\nJob not submitted.")
    with pytest.raises(OSError, match=f"with {system}: No such queue. Job not submitted.$"):
        with_cluster(queue, system)


def test_jobs_that_keep_ending_with_nothing_done_are_not_replaced_for_ever(queue):
    async def come_and_go(fleet):
        for number in range(3):
            while not (queue / f"{number + 1}.sh").exists():
                await asyncio.sleep(0.05)
            options = {"security": fleet.scheduler.security, "dashboard_address": "127.0.0.1:0"}
            async with Worker(fleet.scheduler.address, name=f"gpexp-scratch-{number}-0", **options):
                pass
        while not fleet.failure:
            await asyncio.sleep(0.05)
        return fleet.failure

    failure = with_cluster(queue, "slurm", lambda fleet: asyncio.wait_for(come_and_go(fleet), 60))
    assert failure.startswith("3 batch jobs in a row ended")
    assert len(list(queue.glob("*.sh"))) == len(list(queue.glob("*.cancelled"))) == 3


def test_a_task_that_kills_its_workers_gets_larger_jobs_until_the_queue_refuses_them(queue):
    limited = QUEUE.replace("n=$((", 'if grep -q mem=64G "${@: -1}"; then exit 1; fi\nn=$((', 1)
    (queue / "sbatch").write_text(limited)

    def scripts():
        return sorted(queue.glob("*.sh"), key=lambda file: int(file.stem))

    async def die_on_it(fleet):
        address, security = fleet.scheduler.address, fleet.scheduler.security
        async with Client(address, security=security, asynchronous=True, set_as_default=False) as client:
            future = client.submit(asyncio.sleep, 600)
            while not fleet.growth.hopeless:
                await asyncio.sleep(0.3)  # for a job to be replaced
                job = re.search(r"--name (\S+)", scripts()[-1].read_text())[1]
                async with Worker(
                    address, name=job, security=security, dashboard_address="127.0.0.1:0"
                ) as worker:
                    while not worker.state.executing:
                        await asyncio.sleep(0.01)
                    await fleet.scheduler.remove_worker(worker.address, stimulus_id="killed")
            return fleet.growth.hopeless[future.key]

    cause = with_cluster(queue, "slurm", lambda fleet: asyncio.wait_for(die_on_it(fleet), 60))
    assert "for lack of memory; their jobs had 32.00 GiB" in cause
    asked = [re.search(r"--mem=(\w+)", file.read_text())[1] for file in scripts()]
    assert asked == sorted(asked)
    assert set(asked) == {"16G", "32G"}
    assert len(list(queue.glob("*.cancelled"))) == len(asked)


def test_a_larger_job_that_never_starts_gives_way_to_one_of_the_first_size(queue):
    async def grow(fleet):
        first = fleet.growth.request
        options = {"security": fleet.scheduler.security, "dashboard_address": "127.0.0.1:0"}
        async with Worker(fleet.scheduler.address, name="gpexp-scratch-0", **options):
            fleet.growth.cut_off(["task"], first, age=3600, busy=3600)
        while not (queue / "3.sh").exists():
            await asyncio.sleep(0.05)

    with_cluster(queue, "sge", lambda fleet: asyncio.wait_for(grow(fleet), 60), walltime="1:00:00", wait=2)
    assert [re.search(r"h_rt=(\d+)", (queue / f"{n}.sh").read_text())[1] for n in "123"] == ["01", "02", "01"]


def test_a_job_that_is_too_long_for_its_partition_gets_the_partitions_limit(queue):
    (queue / "reason").write_text("1|PartitionTimeLimit|short\n2|Priority|short")
    for name, text in {"sinfo": "echo 30:00", "scontrol": 'echo "$@" >> "$QUEUE/updates"'}.items():
        (queue / name).write_text(f"#!/bin/sh\n{text}\n")
        (queue / name).chmod(0o755)

    async def wait(fleet):
        while fleet.growth.request.walltime != 1800:
            await asyncio.sleep(0.05)

    with_cluster(queue, "slurm", lambda fleet: asyncio.wait_for(wait(fleet), 60), jobs=2)
    assert set((queue / "updates").read_text().splitlines()) == {"update JobId=1 TimeLimit=00:30:00"}


def test_only_jobs_that_would_wait_for_ever_are_cancelled(queue):
    reasons = ["QOSMaxWallDurationPerJobLimit", "QOSMaxJobsPerUserLimit", "AssocGrpCpuLimit", "Resources"]
    (queue / "reason").write_text("".join(f"{job}|{reason}|all\n" for job, reason in enumerate(reasons, 1)))
    assert slurm.free_or_cancel("run") == {"1": reasons[0]}
    assert [file.name for file in queue.glob("*.cancelled")] == ["1.cancelled"]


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
        env = os.environ | {batch.SECRET: (queue / f"{number}.variable").read_text(), "JOB": str(number)}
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
    assert len(list(queue.glob("*.sh"))) == len(list(queue.glob("*.cancelled"))) == 13
    direct = gpexp.learning_curve(gpexp.RBF(), 20, noise_variance=1, draws=24)
    xr.testing.assert_equal(gpexp.open_results(study).squeeze(drop=True), direct)
