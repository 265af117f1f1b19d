"""One `gpexp run` of the trial's studies, and what is asked of every such run."""

import json
import os
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, ClassVar, NamedTuple, TypeVar

import xarray as xr

from slurm_trial import slurm
from slurm_trial.hosts import INTERFACE, TOP, TrialError, wait_for

# The cells of the custom estimator, by their samples, and the trials of each.
CELLS, TRIALS = (101, 102, 103), 4
_STUDIES = {
    "custom": {"estimators": {"probe": "probe.py:probe"}},
    "learning_curves": {"small": {"kernel": "rbf", "noise_variance": 1, "n": 50, "draws": 6}},
    "experiments": {"sums": {"function": "probe.py:experiment", "grid": {"size": [3]}, "repeats": 2}},
    "orthant": {
        "own": {"problem": "random_walk", "dimension": 3, "estimator": "probe"}
        | {"samples": CELLS, "trials": TRIALS}
    },
}
_FILES = ["results/learning_curves/small.nc", "results/orthant/own.nc", "results/experiments/sums.nc"]
_COMMAND = [sys.executable, "-m", "gpexp", "run", *_FILES]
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
    reference: ClassVar[Path]  # the folder of a local run

    def __init__(self, folder: Path, orders: Orders, *options: str, **config: Any) -> None:
        """A second run in a folder goes on from the first."""
        self.folder, self._notes = folder, TOP / "notes"
        self._earlier, self._jobs = {job.number for job in slurm.jobs("--states=all")}, dict[str, slurm.Job]()
        _write_project(folder, config)
        self._notes.write_text("")
        places = {"notes": str(self._notes), "project": str(folder)}
        told = json.dumps({cell: places | orders.get(cell, {}) for cell in CELLS})
        with (folder / "screen.log").open("w") as log:
            self.process = subprocess.Popen(
                [*_COMMAND, *options],
                cwd=folder,
                env=os.environ | {"TRIAL_ORDERS": told},
                stdout=log,
                stderr=log,
                start_new_session=True,
            )

    @property
    def screen(self) -> str:
        return (self.folder / "screen.log").read_text()

    def calls(self, cell: int | None = None) -> list[Call]:
        calls = [Call(*json.loads(line)) for line in self._notes.read_text().splitlines()]
        return [call for call in calls if cell in (None, call.cell)]

    def jobs(self) -> list[slurm.Job]:
        """All that it has submitted, as they were last seen: Slurm forgets them after five minutes."""
        others = self._earlier | {job.number for job in slurm.jobs("--states=all", "--name=other")}
        self._jobs |= {job.number: job for job in slurm.jobs("--states=all")}
        self._jobs = {number: job for number, job in self._jobs.items() if number not in others}
        return list(self._jobs.values())

    def until(self, condition: Callable[[], T], what: str) -> T:
        def check() -> T:
            if self.process.poll() is not None:
                raise TrialError(f"the run ended before {what}")
            self.jobs()
            return condition()

        return wait_for(check, what, 300)

    def signal(self, number: signal.Signals) -> None:
        """To all its foreground processes, as a terminal sends it."""
        os.killpg(self.process.pid, number)

    def end(self) -> int:
        def has_ended() -> bool:
            self.jobs()
            return self.process.poll() is not None

        def are_gone() -> bool:
            return not {job.number for job in self.jobs()} & {
                job.number for job in slurm.jobs("--states=PD,R,S")
            }

        wait_for(has_ended, "the run to end", 900)
        wait_for(are_gone, "its jobs to go", 30)
        for job in self.jobs():
            print(f"      job {job.number}: {job}")
        require(slurm.jobs("--name=gpexp"), "no job of its own is left, and the bystander's is")
        return self.process.returncode

    def succeeds(self) -> None:
        require(self.end() == 0, "the run finishes")
        pairs = zip(_numbers(self.folder), _numbers(self.reference), strict=True)
        require(all(ours.equals(local) for ours, local in pairs), "with the local run's numbers")

    def fails(self, words: str) -> None:
        status = self.end()
        said = [line for line in self.screen.splitlines() if words in line]
        require(status and said and "Traceback" not in self.screen, f"the run ends: {(said or [words])[0]}")


def by_executor(folder: Path, orders: Orders, *options: str, targets: Sequence[str] = ()) -> Run:
    return Run(
        folder,
        orders,
        *targets,
        "--profile",
        "slurm",
        "--slurm-init-seconds-before-status-checks=5",
        *options,
    )


def by_jobqueue(folder: Path, orders: Orders, **changes: Any) -> Run:
    return Run(folder, orders, "--profile", "dask", dask={"jobqueue": _QUEUE | changes})


def _numbers(folder: Path) -> list[xr.Dataset]:
    return [xr.load_dataset(folder / file).drop_vars("cpu_seconds", errors="ignore") for file in _FILES]


def _write_project(folder: Path, config: dict[str, Any]) -> None:
    (folder / "config").mkdir(parents=True, exist_ok=True)
    (folder / "config" / "config.yaml").write_text(json.dumps(_STUDIES | config))
    shutil.copyfile(Path(__file__).with_name("probe.py"), folder / "probe.py")


def run_locally(folder: Path) -> None:
    _write_project(folder, {})
    subprocess.run([*_COMMAND, "--cores=1", "--quiet"], cwd=folder, check=True)


def as_at_an_awkward_site() -> None:
    """No home, a dask config, a default time limit, and a banner with the bystander's number."""
    (site := TOP / "site").mkdir()
    (bystander,) = slurm.jobs("--name=gpexp")
    banner = f"Welcome! You have {bystander.number} project and\n{bystander.number}\nnews."
    (site / "sbatch").write_text(f"#!/bin/sh\necho '{banner}'\nexec {shutil.which('sbatch')} \"$@\"\n")
    (site / "sbatch").chmod(0o755)
    (site / "dask.yaml").write_text(
        "distributed: {comm: {require-encryption: true}, scheduler: {idle-timeout: 1s}}\n"
        "jobqueue: {slurm: {job-cpu: 1, job-mem: 1M}}"
    )
    os.environ.update(HOME="/proc/nobody", DASK_ROOT_CONFIG=str(site), PATH=f"{site}:{os.environ['PATH']}")
    os.environ.update(SBATCH_TIMELIMIT="1")
