"""Real runs on a file system as a preloaded library makes it: no hard links, and no locks or local ones."""

import errno
import os
import shutil
import subprocess
import sys
import time

import pytest
import xarray as xr
from support import cells, command, failure, jobs, run, started, wait_for, write_config

import gpexp
from gpexp.pipeline.execution import leases

pytestmark = pytest.mark.skipif(
    sys.platform != "linux" or not shutil.which("cc"), reason="needs LD_PRELOAD and a C compiler"
)

LIBRARY = """
#include <errno.h>
#include <stdlib.h>
#include <string.h>
int flock(int file, int how) { errno = atoi(getenv("FLOCK_ERRNO")); return errno ? -1 : 0; }
int link(const char *a, const char *b) { errno = EPERM; return -1; }
int linkat(int c, const char *a, int d, const char *b, int flags) { errno = EPERM; return -1; }
int gethostname(char *name, size_t size) { strncpy(name, getenv("HOST"), size); return 0; }
"""
STUDY = "results/learning_curves/one.nc"
CONFIG = "learning_curves: {one: {kernel: rbf, noise_variance: 1, n: 20, draws: %d}}"
HOLD = "from gpexp.pipeline.execution import leases; leases.take(); print('held', flush=True); input()"


@pytest.fixture(scope="module")
def on(tmp_path_factory):
    """The environment of a host. With no error from flock, every lock is granted, as to separate hosts."""
    library = tmp_path_factory.mktemp("preload") / "faults.so"
    subprocess.run(["cc", "-shared", "-fPIC", "-xc", "-", "-o", library], input=LIBRARY.encode(), check=True)
    usual = {name: value for name, value in os.environ.items() if name != "HDF5_USE_FILE_LOCKING"}
    return lambda host, error=0: usual | {"LD_PRELOAD": str(library), "HOST": host, "FLOCK_ERRNO": str(error)}


def python(code, directory, env):
    return subprocess.run(
        [sys.executable, "-c", code], cwd=directory, env=env, input="\n", capture_output=True, text=True
    )


@pytest.fixture
def owner(tmp_path, on):
    (tmp_path / "hold.py").write_text(HOLD)
    log = tmp_path / "log"
    with started("hold", cwd=tmp_path, log=log, env=on("login-1"), stdin=subprocess.PIPE) as process:
        wait_for(lambda: "held" in log.read_text())
        yield process


def age(directory, seconds):
    (lease,) = (directory / leases.FOLDER).iterdir()
    os.utime(lease, (time.time() - seconds,) * 2)


@pytest.mark.slow
def test_a_live_owner_keeps_the_directory_from_every_host_and_a_dead_one_does_not(tmp_path, on, owner):
    for env in (on("login-1", errno.ENOLCK), on("login-2")):
        refusal = f"another run is using this directory (process {owner.pid} on login-1)"
        assert refusal in python(HOLD, tmp_path, env).stderr
    owner.kill()
    owner.wait()
    age(tmp_path, leases.LAPSE_SECONDS - 2)
    assert python(HOLD, tmp_path, on("login-2")).stdout == "held\n"
    assert not list((tmp_path / leases.FOLDER).iterdir())


@pytest.mark.slow
def test_an_owner_that_wakes_to_find_the_directory_taken_stops(tmp_path, on, owner):
    owner.suspend()
    age(tmp_path, leases.LAPSE_SECONDS + 1)
    log = tmp_path / "second"
    with started("hold", cwd=tmp_path, log=log, env=on("login-2"), stdin=subprocess.PIPE) as second:
        wait_for(lambda: "held" in log.read_text())
        owner.resume()
        assert owner.wait(60) == 1
        assert f"process {second.pid} on login-2 took over" in (tmp_path / "log").read_text()


def test_a_cell_is_written_without_hard_links_and_read_without_locks(tmp_path, on):
    code = """
import pathlib
from gpexp.io import netcdf
cell = pathlib.Path("results/cells/kind/a.nc")
with netcdf.create(cell, {}, {"n": "size"}) as file:
    file.coordinate("n", [4, 5])
"""
    done = python(code, tmp_path, on("node", 524))
    assert done.returncode == 0, done.stderr
    code = "import pathlib, gpexp.io.netcdf as n; print(n.read(pathlib.Path('results/cells/kind/a.nc'))[0])"
    insisting = on("node", errno.EOPNOTSUPP) | {"HDF5_USE_FILE_LOCKING": "TRUE"}
    assert "[4, 5]" in python(code, tmp_path, insisting).stdout


@pytest.mark.slow
def test_a_study_runs_is_left_alone_by_a_second_host_and_resumes_after_a_kill(tmp_path, on):
    env, arguments = on("login-1", errno.ENOLCK), (STUDY, "--cores", 1)
    run(write_config(tmp_path, CONFIG % 3), *arguments, env=env)
    first = cells(tmp_path)
    write_config(tmp_path, CONFIG % 5 + "\ndask: {scheduler_file: never.json, timeout: 600}")
    with started("gpexp", "run", *arguments, cwd=tmp_path, log=tmp_path / "log", env=env) as process:
        wait_for(lambda: "Computing 1 of 1" in (tmp_path / "log").read_text())
        (partial := tmp_path / "results/.cut.nc.1.partial").touch()
        locks = list(tmp_path.glob(".snakemake/locks/*"))
        assert f"(process {process.pid} on login-1)" in failure(tmp_path, *arguments, env=on("login-2"))
        assert command("prune", "--delete", cwd=tmp_path, env=on("login-2"))[0] == 2
        assert locks
        assert all(path.exists() for path in (partial, *locks))
    output = run(write_config(tmp_path, CONFIG % 5), *arguments, env=env)
    assert jobs(output, "learning_curves_cell") == 1
    assert first.items() < cells(tmp_path).items()
    assert not partial.exists()
    direct = gpexp.learning_curve(gpexp.RBF(), 20, noise_variance=1, draws=5)
    xr.testing.assert_equal(gpexp.open_results(tmp_path / STUDY).squeeze(drop=True), direct)
    assert python(f"import gpexp; gpexp.open_results('{STUDY}')", tmp_path, env).returncode == 0
