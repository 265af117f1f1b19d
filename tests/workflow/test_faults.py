"""Faults of a run on one machine. Afterwards the same command must finish, with the library's numbers."""

import contextlib
import json
import os
import re
import resource
import signal
import subprocess
import sys
from functools import cache
from pathlib import Path

import psutil
import pytest
import xarray as xr
from support import cells, command, failure, have_ended, jobs, run, started, wait_for, write_config

import gpexp

pytestmark = pytest.mark.slow

STUDY = "results/learning_curves/one.nc"
NOISES = [1, 2, 3]
CONFIG = f"learning_curves: {{one: {{kernel: rbf, noise_variance: {NOISES}, n: 600, draws: 60}}}}"
ARGUMENTS = (STUDY, "--cores", 1)


@cache
def expected(noise):
    return gpexp.learning_curve(gpexp.RBF(), 600, noise_variance=noise, draws=60)


def check_numbers(directory):
    study = gpexp.open_results(directory / STUDY)
    for noise in NOISES:
        xr.testing.assert_equal(
            study.sel(noise_variance=noise).squeeze(drop=True).drop_vars("noise_variance"), expected(noise)
        )
    assert not list(directory.rglob("*.partial"))


def check_recovery(directory):
    finished = cells(directory)
    assert jobs(run(directory, *ARGUMENTS), "learning_curves_cell") == len(NOISES) - len(finished)
    assert finished.items() <= cells(directory).items()
    check_numbers(directory)


@pytest.fixture
def running(tmp_path):
    """A run that has finished one cell, and whose worker is busy with the next."""
    write_config(tmp_path, CONFIG)
    # As in a terminal, even if the tests themselves run in the background, where SIGINT is ignored.
    terminal = {"start_new_session": True, "preexec_fn": lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)}
    with started("gpexp", "run", *ARGUMENTS, cwd=tmp_path, log=tmp_path / "log", **terminal) as process:
        wait_for(lambda: cells(tmp_path))
        dispatcher = next(p for p in process.children() if p.cmdline() == process.cmdline())
        (process.worker,) = (worker for keeper in dispatcher.children() for worker in keeper.children())
        idle = process.worker.cpu_times().user
        wait_for(lambda: process.worker.cpu_times().user > idle + 0.2)
        process.family = [process, *process.children(recursive=True)]
        yield process


def test_a_worker_killed_mid_cell_is_replaced_and_nothing_listens_beyond_loopback(tmp_path, running):
    addresses = set()
    for member in running.family:
        with contextlib.suppress(psutil.NoSuchProcess):
            addresses |= {c.laddr.ip for c in member.net_connections() if c.status == "LISTEN"}
    assert addresses == {"127.0.0.1"}
    running.worker.kill()
    assert running.wait(120) == 0, (tmp_path / "log").read_text()
    check_numbers(tmp_path)
    wait_for(lambda: have_ended(running.family))


def test_a_second_run_in_the_directory_is_refused_and_changes_nothing(tmp_path, running):
    running.worker.suspend()
    (tmp_path / "other.yaml").write_text(CONFIG.replace("60}", "2}"))
    for arguments in (
        ("run", "--configfile", "other.yaml"),
        ("prune", "--delete", "--configfile", "other.yaml"),
    ):
        status, output = command(*arguments, cwd=tmp_path)
        assert status != 0
        assert output.startswith(f"gpexp: another run is using this directory (process {running.pid} on ")
    assert command("run", "--dry-run", "--configfile", "other.yaml", cwd=tmp_path)[0] == 0
    running.worker.resume()
    assert running.wait(120) == 0
    check_numbers(tmp_path)


@pytest.mark.parametrize(("send", "number"), [(os.killpg, signal.SIGINT), (os.kill, signal.SIGTERM)])
def test_a_signal_while_a_cell_hangs(tmp_path, running, send, number):
    running.worker.suspend()
    finished = cells(tmp_path)
    send(running.pid, number)
    assert running.wait(40) == 128 + number
    wait_for(lambda: have_ended(running.family))
    assert "Traceback" not in (tmp_path / "log").read_text()
    assert (
        (tmp_path / "log").read_text().splitlines()[-1].startswith("Interrupted. What was finished is kept")
    )
    assert finished.items() <= cells(tmp_path).items()
    check_recovery(tmp_path)


@pytest.mark.parametrize("victims", ["snakemake", "all but the worker"])
def test_the_run_killed_outright(tmp_path, running, victims):
    for member in running.family[: 1 if victims == "snakemake" else None]:
        if member != running.worker:
            with contextlib.suppress(psutil.NoSuchProcess):
                member.kill()
    running.wait()
    (tmp_path / "results/cells/learning_curves/.cut.nc.1.partial").write_text("a write that was cut off")
    check_recovery(tmp_path)
    assert have_ended(running.family)


def test_a_failed_write_a_truncated_cell_and_a_damaged_one(tmp_path):
    def room_for(size):
        return {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (size, size))}

    write_config(tmp_path, CONFIG)
    assert "gpexp: could not write results/cells/" in failure(tmp_path, *ARGUMENTS, **room_for(400_000))
    assert not cells(tmp_path)
    assert "gpexp: could not write results/learning" in failure(tmp_path, *ARGUMENTS, **room_for(2_500_000))
    assert not (tmp_path / STUDY).exists()

    first, second, _ = cells(tmp_path)
    with second.open("rb+") as file:
        file.seek(second.stat().st_size // 2)
        file.write(bytes(4096))
    os.truncate(first, first.stat().st_size - 1)
    output = run(tmp_path, *ARGUMENTS)
    assert all(f"{cell.name} was damaged" in output for cell in (first, second))
    assert jobs(output, "learning_curves_cell") == 2
    check_numbers(tmp_path)


def test_a_login_node_with_no_home_a_sites_dask_config_and_a_reader_that_has_gone(tmp_path):
    (site := tmp_path / "site").mkdir()
    comm = {"require-encryption": True, "tls": {"ca-file": "/none.pem"}, "compression": "none-such"}
    preload = {"preload": ["sites_own_module"]}
    (site / "dask.yaml").write_text(
        json.dumps({"distributed": {"comm": comm, "worker": preload, "scheduler": preload}})
    )
    env = {name: value for name, value in os.environ.items() if not name.startswith(("XDG_", "MPL"))}
    env |= {"HOME": str(site / "dask.yaml"), "DASK_ROOT_CONFIG": str(site)}
    write_config(tmp_path, "learning_curves: {one: {kernel: rbf, noise_variance: 1, n: 600, draws: 200}}")
    (tmp_path / "statistics.py").write_text("raise SystemExit('not the one of Python')")
    gone, pipe = os.pipe()
    os.close(gone)
    done = subprocess.run(
        [Path(sys.executable).with_name("gpexp"), "run"],
        cwd=tmp_path,
        env=env,
        stdout=pipe,
        stderr=subprocess.PIPE,
    )
    os.close(pipe)
    assert (done.returncode, re.sub(rb".*%: .*\n", b"", done.stderr)) == (0, b"")
    assert (tmp_path / "results/figures/learning_curves_one.png").exists()


def test_a_command_whose_reader_has_gone_ends_without_a_word(tmp_path):
    gone, pipe = os.pipe()
    os.close(gone)
    done = subprocess.run(
        [sys.executable, "-m", "gpexp", "init"], cwd=tmp_path, stdout=pipe, stderr=subprocess.PIPE
    )
    os.close(pipe)
    assert (done.returncode, done.stderr) == (141, b"")
