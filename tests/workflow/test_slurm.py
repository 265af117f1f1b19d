"""The Slurm profile, as far as it goes without Slurm. scripts/try_slurm.py runs it on a real one."""

import os
import re
import shutil

import pytest
from support import failure, write_config

pytestmark = pytest.mark.slow

CONFIG = "learning_curves: {one: {kernel: rbf, noise_variance: [1, 2, 3], n: 20}}"


@pytest.mark.skipif(bool(shutil.which("sbatch")), reason="this machine has Slurm")
def test_a_machine_without_slurm_is_told_so(tmp_path):
    output = failure(write_config(tmp_path, CONFIG), "--profile", "slurm")
    assert output.startswith("gpexp: this machine has no Slurm")
    assert output.count("\n") == 1


def refused(directory, *options, **others):
    """By commands that stand in for a Slurm with one account, which takes no job unless they are replaced."""
    (directory / "bin").mkdir()
    commands = {
        "sbatch": f'echo "$@" >> {directory}/asked; printf "the queue\\nis closed" >&2; exit 1',
        "sacctmgr": "echo ours",
        "sinfo": "echo 'all*'",
        **dict.fromkeys(("sacct", "squeue", "scontrol"), ""),
        "scancel": f'echo "$@" >> {directory}/cancelled',
    }
    for name, text in (commands | others).items():
        (directory / "bin" / name).write_text(f"#!/bin/sh\n{text}\n")
        (directory / "bin" / name).chmod(0o755)
    env = os.environ | {"PATH": f"{directory / 'bin'}:{os.environ['PATH']}"}
    return failure(write_config(directory, CONFIG), "--profile", "slurm", "--retries", 0, *options, env=env)


def test_a_wrong_account_ends_the_run(tmp_path):
    output = refused(tmp_path, "--default-resources", "slurm_account=theirs")
    assert "gpexp: could not submit a job to Slurm: The given account theirs" in output


@pytest.mark.parametrize(
    ("options", "minutes"),
    [((), ["2"]), (("--set-resources", "learning_curves_cell:runtime=600"), ["600"] * 3)],
)
def test_a_runtime_of_the_users_is_that_of_one_job_and_a_refusal_is_shown(tmp_path, options, minutes):
    output = refused(tmp_path, *options)
    assert re.findall(r" -t (\d+)", (tmp_path / "asked").read_text()) == minutes
    assert "gpexp: SLURM sbatch failed. The error message was 'the queue is closed'" in output


def test_a_job_that_is_killed_is_tried_again_with_more_of_what_it_lacked(tmp_path):
    """Where Slurm keeps no accounts, `sacct` is installed, and fails."""
    states = "printf '1|TIMEOUT\\n2|CANCELLED by 0\\n3|NODE_FAIL\\n4|OUT_OF_MEMORY\\n'"
    commands = {"sacct": "exit 1", "squeue": f'case "$*" in *--name*) {states};; esac'}
    commands["sbatch"] = f'echo "$@" >> {tmp_path}/asked; grep -c parsable {tmp_path}/asked'
    output = refused(tmp_path, "--retries", 3, "--slurm-init-seconds-before-status-checks", 1, **commands)
    asked = (tmp_path / "asked").read_text()
    (minutes, memory), *later = [map(int, pair) for pair in re.findall(r" -t (\d+) --mem (\d+)", asked)]
    assert [[*pair] for pair in later] == [[2 * minutes, more * memory] for more in (1, 2, 2)]
    assert asked.count("--no-requeue") == asked.count("--keep-going") == 4
    assert "gpexp: Slurm job 4 ended as OUT_OF_MEMORY, most likely for lack of memory; attempt 4" in output
    assert (tmp_path / "cancelled").read_text() == f"--name={re.search(r'--job-name (.+?) ', asked)[1]}\n"
