"""Schedulers and workers that are started separately, all on loopback."""

import json
import os
import socket

import pytest
import xarray as xr
from distributed import Client, Security
from support import (
    cells,
    copy_of_the_source,
    failure,
    have_ended,
    run,
    scheduler_in,
    started,
    wait_for,
    worker_of,
    write_config,
)

import gpexp

pytestmark = pytest.mark.slow

STUDY = "results/learning_curves/one.nc"
SHORT = "learning_curves: {one: {kernel: rbf, noise_variance: 1, n: 30, draws: 20}}\n"
LONG = "learning_curves: {one: {kernel: rbf, noise_variance: 2, n: 1500, draws: 10000, sizes: 1500}}\n"


def keys_in(directory):
    keys = Security.temporary()
    directory.mkdir()
    (directory / "cert.pem").write_text(keys.tls_ca_file)
    (directory / "key.pem").write_text(keys.tls_client_key)
    return {
        "ca_file": f"{directory}/cert.pem",
        "cert": f"{directory}/cert.pem",
        "key": f"{directory}/key.pem",
    }


def test_a_scheduler_file_tls_and_points_that_only_the_run_can_read(tmp_path):
    tls, work = keys_in(tmp_path / "keys"), tmp_path / "work"
    flags = [f"--tls-{name.replace('_', '-')}={path}" for name, path in tls.items()]

    def configure(**dask):
        write_config(work, SHORT.replace("n: 30", "inputs: x.csv, n: 30") + f"dask: {json.dumps(dask)}")

    with scheduler_in(tmp_path, *flags) as scheduler, worker_of(scheduler, tmp_path / "worker", *flags):
        configure(scheduler=scheduler.address, tls=keys_in(tmp_path / "others"), timeout=5)
        (work / "x.csv").write_text("x\n0.5\n1.5\n4\n")
        assert "check dask.tls" in failure(work, STUDY)
        configure(scheduler_file="../scheduler.json", tls=tls)
        run(work, STUDY, "--profile", "dask")
        security = Security(tls_ca_file=tls["cert"], tls_client_cert=tls["cert"], tls_client_key=tls["key"])
        with Client(scheduler.address, security=security) as client:
            assert sum(client.run(lambda dask_worker: dask_worker.state.executed_count).values()) == 11
    assert scheduler.address.startswith("tls://")
    assert not list((tmp_path / "worker").iterdir())
    direct = gpexp.learning_curve(gpexp.RBF(), 30, noise_variance=1, draws=20, inputs=[0.5, 1.5, 4])
    xr.testing.assert_equal(gpexp.open_results(work / STUDY).squeeze(drop=True), direct)


def test_a_worker_with_other_code_is_refused(tmp_path):
    tree = copy_of_the_source(tmp_path / "tree")
    with (tree / "src/gpexp/kernels/standard.py").open("a") as source:
        source.write("LEAST_EXPONENT = -50.0\n")
    env = os.environ | {"PYTHONPATH": str(tree / "src")}
    with scheduler_in(tmp_path) as scheduler, worker_of(scheduler, tmp_path / "worker", env=env):
        work = write_config(tmp_path / "work", f"{SHORT}dask: {{scheduler: '{scheduler.address}'}}")
        assert "has other numerical code than this run" in failure(work)
    assert not cells(work)


@pytest.mark.parametrize(
    ("fault", "message"),
    [
        ("workers die", "has had no workers for 6 s"),
        ("scheduler dies", "scheduler stopped answering"),
        ("scheduler freezes", "scheduler stopped answering"),
    ],
)
def test_a_cluster_that_fails_mid_cell_gives_an_error(tmp_path, fault, message):
    log = tmp_path / "log"
    with scheduler_in(tmp_path) as scheduler, worker_of(scheduler, tmp_path / "worker") as worker:
        work = write_config(
            tmp_path / "work", f"{LONG}dask: {{scheduler: '{scheduler.address}', timeout: 6}}"
        )
        with Client(scheduler.address) as client:
            client.wait_for_workers(1, timeout=120)
        with started("gpexp", "run", "--verbose", cwd=work, log=log) as process:
            if fault == "workers die":
                wait_for(lambda: "0 of 10000 draws done" in log.read_text())
            idle = worker.cpu_times().user
            wait_for(lambda: worker.cpu_times().user > idle + 3)
            family = process.children(recursive=True)
            {
                "workers die": worker.kill,
                "scheduler dies": scheduler.kill,
                "scheduler freezes": scheduler.suspend,
            }[fault]()
            assert process.wait(120) != 0
            assert have_ended(family)
    assert message in log.read_text()
    assert "Traceback" not in log.read_text()
    assert not cells(work)


def test_a_scheduler_that_cannot_be_reached(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        address = f"tcp://127.0.0.1:{silent.getsockname()[1]}"
        write_config(tmp_path, f"{SHORT}dask: {{scheduler: '{address}', timeout: 2}}")
        assert f"no dask scheduler answered at {address} within 2 s" in failure(tmp_path)
    write_config(tmp_path, f"{SHORT}dask: {{scheduler_file: none.json, timeout: 2}}")
    assert "no dask scheduler answered at the address in none.json" in failure(tmp_path)
