"""The run's own cluster, and one started separately. Everything stays on loopback."""

import contextlib
import json
import socket
import subprocess
import sys
import time

import psutil
import pytest
import xarray as xr
from distributed import Client
from support import command, run, write_config

import gpexp

STUDY = "results/learning_curves/one.nc"
SHORT = "learning_curves: {one: {kernel: rbf, noise_variance: 1, n: 30, draws: 20}}\n"
LONG = "learning_curves: {one: {kernel: rbf, noise_variance: [1, 2], n: 1500, draws: 10000, sizes: 1500}}\n"


def wait_for(condition):
    deadline = time.monotonic() + 90
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    return result


@contextlib.contextmanager
def started(*arguments, cwd, **options):
    options = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options
    with psutil.Popen([sys.executable, "-m", *map(str, arguments)], cwd=cwd, **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(psutil.Error):
                for member in [*process.children(recursive=True), process]:
                    member.kill()


@pytest.fixture
def scheduler(tmp_path):
    file = tmp_path / "scheduler.json"
    options = [
        "--host",
        "127.0.0.1",
        "--port",
        0,
        "--dashboard-address",
        "127.0.0.1:0",
        "--scheduler-file",
        file,
    ]
    with started("dask", "scheduler", *options, cwd=tmp_path):
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        yield json.loads(file.read_text())["address"]


def test_the_local_cluster_is_on_loopback_shows_progress_and_ends_with_the_run(tmp_path):
    write_config(tmp_path, LONG)
    with started("gpexp", "run", "--cores", 2, cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        assert any("of 10000 draws done" in line for line in process.stderr)
        family = process.children(recursive=True)
        assert sum("--multiprocessing-fork" in member.cmdline() for member in family) == 2
        listening = [
            c.laddr.ip for member in family for c in member.net_connections() if c.status == "LISTEN"
        ]
        assert set(listening) == {"127.0.0.1"}
        process.kill()
        wait_for(lambda: not any(m.is_running() and m.status() != psutil.STATUS_ZOMBIE for m in family))


def test_a_running_scheduler_gets_the_draws_as_tasks(tmp_path, scheduler):
    options = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0", "--nthreads", 2, "--no-nanny"]
    with started("dask", "worker", scheduler, *options, cwd=tmp_path), Client(scheduler) as client:
        work = write_config(tmp_path / "work", f"{SHORT}dask: {{scheduler: '{scheduler}'}}")
        run(work, STUDY)
        assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) == 11
    direct = gpexp.learning_curve(gpexp.RBF(), 30, noise_variance=1, draws=20)
    xr.testing.assert_equal(gpexp.open_results(work / STUDY).squeeze(drop=True), direct)


def failure(directory, address):
    write_config(directory, f"{SHORT}dask: {{scheduler: '{address}', timeout: 2}}")
    status, output = command("run", cwd=directory)
    assert status != 0
    assert "Traceback" not in output
    return output


def test_a_scheduler_without_workers_is_an_error(tmp_path, scheduler):
    assert "has had no workers for 2 s" in failure(tmp_path / "work", scheduler)


def test_a_silent_scheduler_is_an_error(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        assert f"no dask scheduler answered at {address}" in failure(tmp_path, address)
