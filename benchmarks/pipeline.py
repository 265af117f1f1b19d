"""Wall time, overhead and memory of a whole run, from nothing, in a temporary directory.

python benchmarks/pipeline.py [--configfile F] [--cores N] [--directory DIR]
"""

import argparse
import contextlib
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import netCDF4
import psutil


def measure(directory: Path, cores: int, arguments: list[str]) -> None:
    command = [sys.executable, "-m", "gpexp", "run", "--directory", str(directory), "--cores", str(cores)]
    start, peak = time.perf_counter(), 0
    run = psutil.Popen([*command, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    while run.poll() is None:
        with contextlib.suppress(psutil.Error):
            workers = [p for p in run.children(recursive=True) if "--multiprocessing-fork" in p.cmdline()]
            peak = max([peak, *(worker.memory_info().rss for worker in workers)])
        time.sleep(0.5)
    wall = time.perf_counter() - start
    if run.returncode:
        raise SystemExit("the run failed; repeat it with `gpexp run` to see why")

    cells = list((directory / "results" / "cells").rglob("*.nc"))
    computing = 0.0
    for path in cells:
        with netCDF4.Dataset(path) as cell:
            computing += cell.cpu_seconds
    print(f"{len(cells)} cells on {cores} cores: {wall:.0f} s of wall time, {computing:.0f} CPU s in tasks")
    print(f"share of wall time that is not computation: {1 - computing / (cores * wall):.0%}")
    print(f"largest worker: {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cores", type=int, default=2)
    parser.add_argument("--directory", type=Path, help="keep the results here; it must not hold cells yet")
    options, others = parser.parse_known_args()
    with tempfile.TemporaryDirectory() as scratch:
        measure(options.directory or Path(scratch), options.cores, others)
