"""How the pipeline scales with workers, with cells, and with the size of a study.

python benchmarks/pipeline_scale.py [workers] [cells] [tasks] [gathering] [--counts 2000 20000]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

import psutil

from gpexp.io import checksums

CELLS = "results/cells/learning_curves"
STUDY = "results/learning_curves/one.nc"
DRAWS = "import gpexp; gpexp.learning_curve(gpexp.RBF(), 1000, noise_variance=0.1, dimension=2, draws=250)"
GATHER = f"""
from gpexp.pipeline.execution.gather import gather
gather("results/recipes/learning_curves/one.json", "{STUDY}")
"""
PEER = """
import glob, xarray
xarray.concat([xarray.load_dataset(file) for file in glob.glob("results/cells/*/*.nc")], "seed")
"""


class Used(NamedTuple):
    wall: float
    cpu: float  # of the last command, with all that it starts
    peak: float  # its largest process, in MB


def timed(directory: Path, *commands: list[str]) -> Used:
    """The commands side by side."""
    options = {"cwd": directory, "stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    start = time.perf_counter()
    for process in [subprocess.Popen([sys.executable, *command], **options) for command in commands]:
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"{process.args} failed")
    return Used(time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1e3)


def configure(directory: Path, settings: str) -> None:
    (directory / "config").mkdir(parents=True, exist_ok=True)
    (directory / "config" / "config.yaml").write_text(
        f"learning_curves: {{one: {{kernel: rbf, {settings}}}}}"
    )


def run(directory: Path, settings: str, *arguments: str) -> Used:
    configure(directory, settings)
    return timed(directory, ["-m", "gpexp", "run", *arguments])


def workers(scratch: Path) -> None:
    """Beside what the machine gives two processes that share nothing."""
    settings = "dimension: [2, 5], noise_variance: [0.01, 0.1, 1], n: 1000, sizes: [1000], draws: 400"
    one, two = (run(scratch / cores, settings, STUDY, "--cores", cores).wall for cores in "12")
    alone, together = (timed(scratch, *[["-c", DRAWS]] * count).wall for count in (1, 2))
    print(f"1 worker {one:.0f} s, 2 workers {two:.0f} s: {one / two:.2f}×")
    print(f"two bare processes: {2 * alone / together:.2f}×")


def _seeds(count: int, draws: int = 2) -> str:
    return f"noise_variance: 1, n: 10, draws: {draws}, seed: {list(range(count))}"


def _copy_cell(directory: Path, count: int) -> None:
    """That of seed 0 stands for them all."""
    (cell,) = (directory / CELLS).glob("*seed=0,*")
    for seed in range(1, count):
        if not (copy := cell.with_name(cell.name.replace("seed=0", f"seed={seed}"))).exists():
            copy.write_bytes(cell.read_bytes()[: -checksums.SIZE])
            checksums.append(copy, copy.name)


def cells(scratch: Path, counts: list[int]) -> None:
    """Each step's processor time and largest process; and for each cell, beyond what a single one needs."""
    single: dict[str, Used] = {}
    run(directory := scratch / "cells", _seeds(1), STUDY)
    print("| Step | Cells | Seconds | ms a cell | MB | kB a cell |\n|---|---|---|---|---|---|")
    for count in (1, *sorted(counts)):
        _copy_cell(directory, count)
        steps = {
            "Planning": (scratch / "empty", "--dry-run"),
            "Collecting": (directory, "--forcerun", "gather"),
            "An idle rerun": (directory,),
        }
        for step, (place, *arguments) in steps.items():
            used = run(place, _seeds(count), *arguments)
            base = single.setdefault(step, used)
            ms, kb = (1e3 * more / count for more in (used.cpu - base.cpu, used.peak - base.peak))
            print(
                f"| {step} | {count:,} | {used.cpu:.1f} | {ms:.2f} | {used.peak:.0f} | {kb:.1f} |", flush=True
            )


def _while_computing(directory: Path, settings: str) -> list[float]:
    """Milliseconds a cell in Snakemake, in its jobs, and in the dispatcher with its scheduler."""
    configure(directory, settings)
    command = [sys.executable, "-m", "gpexp", "run", "--cores", "2"]
    process = psutil.Popen(command, cwd=directory, stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    readings = []
    for least in (10, 70):
        while (done := len([*(directory / CELLS).glob("*.nc")])) < least:
            if process.poll() is not None:
                raise SystemExit(f"{command} failed")
            time.sleep(0.3)
        (dispatcher,) = (child for child in process.children() if "dispatcher" in " ".join(child.cmdline()))
        own = process.cpu_times()
        readings.append([done, sum(own[:2]), sum(own[2:4]), sum(dispatcher.cpu_times()[:2])])
    process.terminate()
    process.wait()
    done, *seconds = (later - earlier for earlier, later in zip(*readings, strict=True))
    return [1e3 * each / done for each in seconds]


def tasks(scratch: Path, counts: list[int]) -> None:
    """What a cell and a task cost the processes of which a run has only one."""
    print("| Cells | Tasks a cell | Snakemake, ms a cell | Its jobs | Dispatcher |\n|---|---|---|---|---|")
    dispatcher = {}
    for count, draws in ((min(counts), 10), *((count, 1) for count in counts)):
        used = _while_computing(scratch / f"tasks{count}x{draws}", _seeds(count, draws))
        dispatcher[count, draws] = used[-1]
        print(f"| {count:,} | {draws + 1} |", *(f"{each:.0f} |" for each in used), flush=True)
    task = (dispatcher[min(counts), 10] - dispatcher[min(counts), 1]) / 9
    cell = dispatcher[min(counts), 1] - 2 * task
    print(f"The dispatcher takes {task:.1f} ms a task, and {cell:.0f} a cell.")


def gathering(scratch: Path) -> None:
    """Cells of the default size, 100 draws at 1000 sizes. One is computed, and stands for them all."""
    directory, settings = scratch / "gather", "noise_variance: 1, n: 1000, seed: {}"
    run(directory, settings.format(0), STUDY)
    for count in (36, 360):
        _copy_cell(directory, count)
        run(directory, settings.format(list(range(count))), "--list-rules")  # this writes its recipe
        ours, theirs = (timed(directory, ["-c", code]) for code in (GATHER, PEER))
        size = (directory / STUDY).stat().st_size / 1e6
        print(f"{count} cells, {size:,.0f} MB: {ours.peak:.0f} MB; xarray {theirs.peak:,.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--counts", type=int, nargs="+", default=[2000, 20_000], help="for cells and tasks")
    options = parser.parse_args()
    parts = {
        "workers": workers,
        "cells": lambda scratch: cells(scratch, options.counts),
        "tasks": lambda scratch: tasks(scratch, options.counts),
        "gathering": gathering,
    }
    if unknown := set(options.parts) - set(parts):
        parser.error(f"there is no part {unknown.pop()}")
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each process compiles all that it imports
    with tempfile.TemporaryDirectory() as place:
        for name in options.parts or parts:
            parts[name](Path(place))
