"""Runs with the Slurm profile, under commands that stand in for Slurm's."""

import os
import re
import shutil
import signal
from pathlib import Path

import pytest
from support import cells, command, failure, started, wait_for, write_config

pytestmark = pytest.mark.slow

CONFIG = "learning_curves: {one: {kernel: rbf, noise_variance: [1, 2, 3], n: 20, draws: 2}}"
OPTIONS = (
    "results/learning_curves/one.nc",
    "--profile",
    "slurm",
    "--slurm-init-seconds-before-status-checks=1",
)


@pytest.fixture
def work(queue, stand_in):
    stand_in(sacctmgr="echo ours", sinfo="echo 'all*'", scontrol="")
    (folder := Path('a user\'s "$x" `y`').absolute()).mkdir()
    return write_config(folder, CONFIG)


def will_be(queue, *statuses):
    for number, status in enumerate(statuses, 1):
        (queue / f"{number}.status").write_text(status)


def asked(queue, pattern):
    files = sorted(queue.glob("*.arguments"), key=lambda file: int(file.stem))
    return [int(re.search(pattern, file.read_text())[1]) for file in files]


@pytest.mark.skipif(bool(shutil.which("sbatch")), reason="this machine has Slurm")
def test_a_machine_without_slurm_is_told_so(tmp_path):
    output = failure(write_config(tmp_path, CONFIG), "--profile", "slurm")
    assert output.startswith("gpexp: this machine has no Slurm")
    assert output.count("\n") == 1


def test_a_wrong_account_or_a_refusal_ends_the_run(work, queue):
    output = failure(work, *OPTIONS, "--default-resources", "slurm_account=theirs")
    assert "gpexp: could not submit a job to Slurm: The given account theirs" in output
    (queue / "forbidden").write_text(".")
    (queue / "refusal").write_text("the queue\nis closed")
    assert "gpexp: could not submit a job to Slurm: the queue is closed" in failure(work, *OPTIONS)


def test_a_job_gets_more_of_what_it_lacked_and_being_ousted_costs_no_attempt(work, queue):
    will_be(queue, "TIMEOUT", "PREEMPTED", "CANCELLED by 0", "NODE_FAIL", "OUT_OF_MEMORY")
    output = failure(work, *OPTIONS, "--retries", 2)
    memory = asked(queue, r"--mem=(\d+)")
    assert asked(queue, r" -t (\d+)") == [2, 4, 4, 4, 4]
    assert [amount / memory[0] for amount in memory] == [1, 1, 1, 2, 2]
    assert "gpexp: Slurm job 5 ended as OUT_OF_MEMORY, most likely for lack of memory; attempt 3" in output


@pytest.mark.parametrize(
    ("status", "words"),
    [("PENDING|PartitionConfig", "would never run: it is"), ("PENDING|JobHeldAdmin", "was still")],
)
def test_a_job_that_does_not_start_is_cancelled_and_named_and_a_users_runtime_is_one_jobs(
    work, queue, status, words
):
    will_be(queue, *[status] * 3)
    options = ("--set-resources=learning_curves_cell:runtime=600", "--default-resources=slurm_wait=0")
    assert f"{words} PENDING ({status.partition('|')[2]})" in failure(work, *OPTIONS, *options)
    assert asked(queue, r" -t (\d+)") == [600] * 3
    assert all((queue / f"{number}.cancelled").exists() for number in "123")


def test_a_job_that_slurm_has_forgotten_is_judged_by_its_files(work, queue, stand_in):
    """The first job is cut off after two of its three cells."""
    script = """s=$(cat "${@: -1}"); echo "$s" >> "$QUEUE/scripts"
    test -e "$QUEUE/cut" || s=$(echo "$s" | sed '0,/execution.job/{//d}'); touch "$QUEUE/cut"
    sh -c "$s" >&2; echo $$"""
    stand_in(sbatch=script, squeue="")
    status, output = command("run", *OPTIONS, cwd=work)
    assert (status, len(cells(work))) == (0, 3), output
    assert [job.count("execution.job") for job in (queue / "scripts").read_text().split("#!")[1:]] == [3, 1]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_a_run_that_is_ended_cancels_its_array(work, queue, number):
    options = ("--set-resources=learning_curves_cell:runtime=5", "--slurm-array-jobs=all")
    with started("gpexp", "run", *OPTIONS, *options, cwd=work, log=queue / "log") as run:
        wait_for((queue / "1.sh").exists)
        os.kill(run.pid, number)
        assert run.wait(60) in (128 + number, -number)
        arguments = (queue / "1.arguments").read_text()
        wait_for((queue / f"--name={re.search(r'--job-name=(.+?) ', arguments)[1]}.cancelled").exists)
    assert "--array=1-3" in arguments
    assert not re.search("Traceback|futures", (queue / "log").read_text())
