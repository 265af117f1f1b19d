"""The pipeline's overhead: what a run costs beyond the computation in its tasks.

python benchmarks/pipeline.py [edit] [whole] [--beside DIR] [--cores N] [--directory DIR] [--configfile F]

edit: one value is added to an axis of a finished study. whole: a run from nothing, of the published config
unless another is given. --beside measures another checkout of gpexp too, in turns with this one.
"""

import argparse
import contextlib
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import netCDF4
import psutil

HERE = Path(__file__).resolve().parents[1]
STUDY = "learning_curves: {{one: {{kernel: rbf, noise_variance: {}, n: 600, draws: 100}}}}"
EDITS = 3


class Measured(NamedTuple):
    cells: int
    wall: float
    cpu: float  # of all the run's processes
    computing: float  # in tasks
    peak: int
    lines: int


def measure(checkout: Path, directory: Path, cores: int, arguments: list[str]) -> Measured:
    command = [sys.executable, "-m", "gpexp", "run", "--directory", str(directory), "--cores", str(cores)]
    env = os.environ | {"PYTHONPATH": str(checkout / "src")}
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # or each process compiles all that it imports
    before = set(directory.glob("results/cells/[!.]*/*.nc"))
    start, counted, peak = time.perf_counter(), psutil.Process().cpu_times(), 0
    with tempfile.TemporaryFile() as output:
        run = psutil.Popen([*command, *arguments], stdout=output, stderr=output, env=env)
        while run.poll() is None:
            with contextlib.suppress(psutil.Error):
                peak = max([peak, *(child.memory_info().rss for child in run.children(recursive=True))])
            with contextlib.suppress(psutil.TimeoutExpired):
                run.wait(1)
        wall, now = time.perf_counter() - start, psutil.Process().cpu_times()
        output.seek(0)
        printed = output.read().decode()
    if run.returncode:
        raise SystemExit(printed)
    cpu = now.children_user + now.children_system - counted.children_user - counted.children_system
    cells, computing = set(directory.glob("results/cells/[!.]*/*.nc")) - before, 0.0
    for path in cells:
        with netCDF4.Dataset(path) as cell:
            computing += cell.cpu_seconds
    return Measured(len(cells), wall, cpu, computing, peak, printed.count("\n"))


def edit(checkouts: list[Path], scratch: Path, cores: int, arguments: list[str]) -> None:
    runs: dict[Path, list[Measured]] = {checkout: [] for checkout in checkouts}
    for values in range(1, EDITS + 2):
        for number, checkout in enumerate(checkouts):
            config = scratch / f"edit{number}" / "config" / "config.yaml"
            config.parent.mkdir(parents=True, exist_ok=True)
            config.write_text(STUDY.format([0.1, 0.3, 1, 3, 10][:values]))
            runs[checkout].append(measure(checkout, config.parents[1], cores, []))
    overheads = []
    for checkout, (_, *edits) in runs.items():
        overheads.append([run.cpu - run.computing for run in edits])
        work, wall = (
            statistics.median(getattr(run, name) for run in edits) for name in ("computing", "wall")
        )
        print(
            f"{checkout}: an edit of {work:.1f} CPU s costs {statistics.median(overheads[-1]):.1f} more "
            f"(worst of {EDITS}: {max(overheads[-1]):.1f}), and {wall:.1f} s of wall time"
        )
    if len(overheads) == 2:
        print(
            "ratios of the overheads:",
            *(f"{ours / theirs:.2f}" for ours, theirs in zip(*overheads, strict=True)),
        )


def whole(checkouts: list[Path], scratch: Path, cores: int, arguments: list[str]) -> None:
    for number, checkout in enumerate(checkouts):
        run = measure(checkout, scratch / f"whole{number}", cores, arguments)
        print(
            f"{checkout}: {run.cells} cells on {cores} cores in {run.wall:.0f} s; {run.lines:,} lines printed"
        )
        print(f"  {run.computing:.0f} CPU s in tasks and {run.cpu - run.computing:.0f} besides")
        print(f"  overhead: {1 - run.computing / run.cpu:.0%} of the processor time")
        print(f"  with idle cores: {1 - run.computing / (cores * run.wall):.0%} of the wall time")
        print(f"  largest process: {run.peak / 1e6:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, allow_abbrev=False)
    parser.add_argument("--beside", type=Path, metavar="DIR")
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--directory", type=Path, help="keep the results under this; it must hold none yet")
    options, others = parser.parse_known_args()
    parts = [part for part in (edit, whole) if part.__name__ in others] or [edit, whole]
    with tempfile.TemporaryDirectory() as place:
        for part in parts:
            part(
                [HERE, options.beside.resolve()] if options.beside else [HERE],
                options.directory or Path(place),
                options.cores,
                [word for word in others if word not in ("edit", "whole")],
            )
