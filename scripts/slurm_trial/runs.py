"""One `gpexp run` of the trial's studies, and what is asked of every such run."""

import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypeVar

import xarray as xr

from slurm_trial import slurm
from slurm_trial.hosts import INTERFACE, TOP, TrialError, wait_for

# The cells of the custom estimator, by their samples, and the trials of each.
CELLS, TRIALS = (101, 102, 103), 4
_STUDIES = {
    "custom": {"estimators": {"probe": "probe.py:probe"}},
    "learning_curves": {"small": {"kernel": ["rbf", "bessel2"], "noise_variance": 1, "n": 50, "draws": 6}},
    "orthant": {
        "own": {"problem": "random_walk", "dimension": 3, "estimator": "probe"}
        | {"samples": CELLS, "trials": TRIALS}
    },
}
_FILES = ["results/learning_curves/small.nc", "results/orthant/own.nc"]
_QUEUE = {"interface": INTERFACE, "jobs": 3, "cores": 1, "memory": "1GiB", "walltime": "00:30:00"}

T = TypeVar("T")
Orders = dict[int, dict[str, int]]  # for probe.py, by cell: the `seconds` and `megabytes` of each trial


class Call(NamedTuple):
    """Of the estimator."""

    node: str
    job: str
    cell: int
    sees_project: bool


def require(condition: object, text: str) -> None:
    if not condition:
        raise TrialError(f"not so: {text}")
    print(f"  ok: {text}", flush=True)


def each(**orders: int) -> Orders:
    return dict.fromkeys(CELLS, orders)


class Run:
    _started: ClassVar[list["Run"]] = []

    def __init__(self, folder: Path, orders: Orders, *options: str, **config: Any) -> None:
        """A second run in a folder goes on from the first."""
        self.folder, self._notes = folder, TOP / f"{folder.name}.notes"
        self._earlier = slurm.jobs("--states=all")
        (folder / "config").mkdir(parents=True, exist_ok=True)
        (folder / "config" / "config.yaml").write_text(json.dumps(_STUDIES | config))
        shutil.copyfile(Path(__file__).with_name("probe.py"), folder / "probe.py")
        self._notes.write_text("")
        places = {"notes": str(self._notes), "project": str(folder)}
        told = json.dumps({cell: places | orders.get(cell, {}) for cell in CELLS})
        with (folder / "screen.log").open("w") as log:
            self.process = subprocess.Popen(
                [sys.executable, "-m", "gpexp", "run", *_FILES, *options],
                cwd=folder,
                env=os.environ | {"TRIAL_ORDERS": told},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        self._started.append(self)

    @classmethod
    def stop_all(cls) -> None:
        """Those that a failed scenario has left."""
        for run in cls._started:
            if run.process.poll() is None:
                run.signal(signal.SIGKILL)
                run.process.wait()

    @property
    def screen(self) -> str:
        return (self.folder / "screen.log").read_text()

    def calls(self, cell: int | None = None) -> list[Call]:
        calls = [Call(*json.loads(line)) for line in self._notes.read_text().splitlines()]
        return [call for call in calls if cell in (None, call.cell)]

    def jobs(self) -> list[slurm.Job]:
        """All that were submitted since it started."""
        earlier = {job.number for job in self._earlier}
        return [job for job in slurm.jobs("--states=all") if job.number not in earlier]

    def until(self, condition: Callable[[], T], what: str) -> T:
        def check() -> T:
            if self.process.poll() is not None:
                raise TrialError(f"the run ended before {what}")
            return condition()

        return wait_for(check, what)

    def signal(self, number: signal.Signals) -> None:
        """To all its foreground processes, as a terminal sends it."""
        os.killpg(self.process.pid, number)

    def end(self) -> int:
        wait_for(lambda: self.process.poll() is not None, "the run to end", 1200)
        for job in self.jobs():
            print(f"      job {job.number}: {job}")
        wait_for(lambda: not slurm.jobs("--states=pending,running"), "its jobs to go", 60)
        require(True, "no job is left")
        return self.process.returncode

    def succeeds(self) -> None:
        require(self.end() == 0, "the run finishes")
        pairs = zip(_numbers(self.folder), _local_numbers(), strict=True)
        require(all(ours.equals(local) for ours, local in pairs), "with the local run's numbers")

    def fails(self, words: str) -> None:
        status = self.end()
        said = [line for line in self.screen.splitlines() if words in line]
        require(status and said and "Traceback" not in self.screen, f"the run ends: {(said or [words])[0]}")


def by_executor(folder: Path, orders: Orders, *options: str) -> Run:
    return Run(folder, orders, "--profile", "slurm", "--slurm-init-seconds-before-status-checks=5", *options)


def by_jobqueue(folder: Path, orders: Orders, **changes: Any) -> Run:
    return Run(folder, orders, "--profile", "dask", dask={"jobqueue": _QUEUE | changes})


def _numbers(folder: Path) -> list[xr.Dataset]:
    return [xr.load_dataset(folder / file).drop_vars("cpu_seconds", errors="ignore") for file in _FILES]


@cache
def _local_numbers() -> list[xr.Dataset]:
    run = Run(TOP / "local", {}, "--cores", "1")
    if run.process.wait(600):
        raise TrialError(f"the local run failed: {run.screen}")
    return _numbers(run.folder)
