"""The pipeline's overhead: what a run costs beyond the computation in its tasks.

python benchmarks/pipeline.py [loop] [whole] [--beside DIR] [--cores N] [--directory DIR] [--configfile F]

loop: one trivial cell is added to a finished study, whose figure is drawn again; beside plain Snakemake with
one rule. A unit is the processor time of one dense 1000 × 1000 matrix product. whole: a run from nothing, of
the published config unless another is given. --beside measures another checkout too, in turns with this one.
"""

import argparse
import contextlib
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path
from typing import NamedTuple

import netCDF4
import numpy as np
import psutil
from threadpoolctl import threadpool_limits

HERE = Path(__file__).resolve().parents[1]
STUDY = "learning_curves: {{one: {{kernel: rbf, noise_variance: {}, n: 8, draws: 3}}}}"
ONE_RULE = "rule one:\n    output: 'made'\n    shell: 'touch made'\n"
EDITS = 5


class Measured(NamedTuple):
    cells: int
    wall: float
    cpu: float  # of all the run's processes
    computing: float  # in tasks
    peak: int
    lines: int


def _environment() -> dict[str, str]:
    """Without this one, or each process compiles all that it imports."""
    return {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


def measure(checkout: Path, directory: Path, cores: int, arguments: list[str]) -> Measured:
    command = [sys.executable, "-m", "gpexp", "run", "--directory", str(directory), "--cores", str(cores)]
    env = _environment() | {"PYTHONPATH": str(checkout / "src")}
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


def unit() -> float:
    matrix = np.random.default_rng(0).random((1000, 1000))
    with threadpool_limits(1):
        return statistics.median(timeit.repeat(lambda: matrix @ matrix, timer=time.process_time, number=1))


def plain_snakemake(directory: Path) -> float:
    (directory / "Snakefile").write_text(ONE_RULE)
    before, command = sum(os.times()[2:4]), [sys.executable, "-m", "snakemake", "--cores=1", "--forceall"]
    subprocess.run(command, cwd=directory, env=_environment(), capture_output=True, check=True)
    return sum(os.times()[2:4]) - before


def loop(checkouts: list[Path], scratch: Path, cores: int, arguments: list[str]) -> None:
    costs: dict[object, list[float]] = {name: [] for name in (*checkouts, "plain Snakemake")}
    for values in range(1, EDITS + 2):
        for number, checkout in enumerate(checkouts):
            config = scratch / f"loop{number}" / "config" / "config.yaml"
            config.parent.mkdir(parents=True, exist_ok=True)
            config.write_text(STUDY.format([1, values + 1]))
            costs[checkout].append(measure(checkout, config.parents[1], cores, arguments).cpu / unit())
        costs["plain Snakemake"].append(plain_snakemake(scratch) / unit())
    print(f"A unit is {unit():.3f} s.")
    for name, (_, *edits) in costs.items():
        print(
            f"{name}: {statistics.median(edits):.0f} units ({min(edits):.0f} to {max(edits):.0f} in {EDITS})"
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
    parts = [part for part in (loop, whole) if part.__name__ in others] or [loop, whole]
    with tempfile.TemporaryDirectory() as place:
        for part in parts:
            part(
                [HERE, options.beside.resolve()] if options.beside else [HERE],
                options.directory or Path(place),
                options.cores,
                [word for word in others if word not in ("loop", "whole")],
            )
