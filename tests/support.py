"""Reference values and real runs, for all tests."""

import contextlib
import csv
import json
import shutil
import subprocess
import sys
import time
from pathlib import Path

import psutil
import xarray as xr

import gpexp

ROOT = Path(__file__).parents[1]
LOOPBACK = ["--host", "127.0.0.1", "--dashboard-address", "127.0.0.1:0"]


def reference(name):
    with (ROOT / "tests" / "data" / f"{name}.csv").open() as file:
        rows = list(csv.DictReader(file))
    return [{key: text if text[0].isalpha() else float(text) for key, text in row.items()} for row in rows]


def row_id(row):
    return "-".join(str(value) for value in list(row.values())[:4])


def kernel_of(row):
    if row["kernel"] == "rbf":
        return gpexp.RBF(row["lengthscale"])
    return gpexp.Matern(int(row["kernel"][-1]) - 0.5, lengthscale=row["lengthscale"])


def study_of_curves(noises, dimensions=(1,), n=6, draws=5, **options):
    """As a study file has them."""

    def cell(noise, dimension):
        curve = gpexp.learning_curve(
            gpexp.RBF(), n, noise_variance=noise, dimension=dimension, draws=draws, **options
        )
        curve = curve.assign(
            {name: curve[name].expand_dims(seed=[0]) for name in curve if "draw" in curve[name].dims}
        )
        return curve.expand_dims(
            kernel=["rbf"], lengthscale=[1.0], dimension=[dimension], noise_variance=[noise]
        )

    cells = [cell(noise, dimension) for noise in noises for dimension in dimensions]
    return xr.combine_by_coords(cells, combine_attrs="drop")


def command(*arguments, module="gpexp", python=sys.executable, **options):
    """The exit status and everything printed."""
    done = subprocess.run(
        [python, "-m", module, *map(str, arguments)],
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
        **options,
    )
    return done.returncode, done.stdout


def run(directory, *arguments, **options):
    """With Snakemake's own output, in which `jobs` counts."""
    status, output = command("run", *arguments, "--verbose", cwd=directory, **options)
    assert status == 0, output
    assert "Traceback" not in output
    return output


def write_config(directory, text):
    (directory / "config").mkdir(parents=True, exist_ok=True)
    (directory / "config" / "config.yaml").write_text(text)
    return directory


def jobs(output, rule):
    """That ran, or that a dry run would run."""
    return output.count(f"rule {rule}:")


def failure(directory, *arguments, **options):
    status, output = command("run", *arguments, cwd=directory, **options)
    assert status != 0, output
    assert "Traceback" not in output, output
    return output


def cells(directory):
    """Each finished cell, with what shows whether it is ever written again."""
    found = {}
    for path in (directory / "results" / "cells").glob("[!.]*/[!.]*.nc"):
        with contextlib.suppress(FileNotFoundError):
            found[path] = path.stat().st_ino
    return found


def copy_of_the_source(directory):
    for part in ("src", "workflow", "config"):
        shutil.copytree(ROOT / part, directory / part, ignore=shutil.ignore_patterns("__pycache__"))
    for file in ("Snakefile", "pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / file, directory)
    return directory


def wait_for(condition):
    deadline = time.monotonic() + 120
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.05)
    return result


def have_ended(processes):
    def has_ended(process):
        with contextlib.suppress(psutil.NoSuchProcess):
            return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
        return True

    return all(map(has_ended, processes))


@contextlib.contextmanager
def started(*arguments, cwd, log=None, **options):
    """A module run in the background; it and its children are killed at the end."""
    with (
        open(log or "/dev/null", "w") as output,
        psutil.Popen(
            [sys.executable, "-m", *map(str, arguments)], cwd=cwd, stdout=output, stderr=output, **options
        ) as process,
    ):
        try:
            yield process
        finally:
            with contextlib.suppress(psutil.Error):
                for member in [*process.children(recursive=True), process]:
                    with contextlib.suppress(psutil.Error):
                        member.kill()


@contextlib.contextmanager
def scheduler_in(directory, *options):
    file = directory / "scheduler.json"
    with started(
        "dask", "scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", file, *options, cwd=directory
    ) as process:
        wait_for(lambda: file.exists() and file.read_text().endswith("}"))
        process.address = json.loads(file.read_text())["address"]
        yield process


def worker_of(scheduler, directory, *options, **settings):
    """In an empty directory of its own, as on a machine that shares no files."""
    directory.mkdir()
    arguments = [scheduler.address, *LOOPBACK, "--nthreads", 2, "--no-nanny", *options]
    return started("dask", "worker", *arguments, cwd=directory, **settings)
