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


def refused(directory, *options):
    """By commands that stand in for a Slurm with one account, which takes no job."""
    (directory / "bin").mkdir()
    commands = {
        "sbatch": f'echo "$@" >> {directory}/asked; echo "the queue is closed" >&2; exit 1',
        "sacctmgr": "echo ours",
        "sinfo": "echo 'all*'",
        "sacct": "",
    }
    for name, text in commands.items():
        (directory / "bin" / name).write_text(f"#!/bin/sh\n{text}\n")
        (directory / "bin" / name).chmod(0o755)
    env = os.environ | {"PATH": f"{directory / 'bin'}:{os.environ['PATH']}"}
    return failure(write_config(directory, CONFIG), "--profile", "slurm", "--retries", 0, *options, env=env)


def test_a_wrong_account_ends_the_run(tmp_path):
    output = refused(tmp_path, "--default-resources", "slurm_account=theirs")
    assert "gpexp: could not submit a job to Slurm: The given account theirs" in output


@pytest.mark.parametrize(
    ("options", "minutes"),
    [((), ["6"]), (("--set-resources", "learning_curves_cell:runtime=600"), ["600"] * 3)],
)
def test_a_runtime_of_the_users_is_that_of_one_job_and_a_refusal_is_shown(tmp_path, options, minutes):
    output = refused(tmp_path, *options)
    assert re.findall(r" -t (\d+)", (tmp_path / "asked").read_text()) == minutes
    assert "gpexp: SLURM sbatch failed. The error message was 'the queue is closed'" in output
