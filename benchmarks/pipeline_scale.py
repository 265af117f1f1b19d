"""How the pipeline scales with workers, with cells, and with the size of a study.

python benchmarks/pipeline_scale.py [workers] [planning] [gathering]
"""

import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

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


def timed(directory: Path, *commands: list[str]) -> tuple[float, float]:
    """Wall seconds of the commands side by side, and the last one's peak memory in MB."""
    options = {
        "cwd": directory,
        "env": os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        "stderr": subprocess.DEVNULL,
    }
    start = time.perf_counter()
    for process in [
        subprocess.Popen([sys.executable, *c], stdout=subprocess.DEVNULL, **options) for c in commands
    ]:
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            raise SystemExit(f"{process.args} failed")
    return time.perf_counter() - start, usage.ru_maxrss / 1e3


def run(directory: Path, settings: str, *arguments: str) -> tuple[float, float]:
    (directory / "config").mkdir(parents=True, exist_ok=True)
    (directory / "config" / "config.yaml").write_text(
        f"learning_curves: {{one: {{kernel: rbf, {settings}}}}}"
    )
    return timed(directory, ["-m", "gpexp", "run", STUDY, *arguments])


def workers(scratch: Path) -> None:
    """Beside what the machine gives two processes that share nothing."""
    settings = "dimension: [2, 5], noise_variance: [0.01, 0.1, 1], n: 1000, sizes: [1000], draws: 400"
    one, two = (run(scratch / cores, settings, "--cores", cores)[0] for cores in "12")
    alone, together = (timed(scratch, *[["-c", DRAWS]] * count)[0] for count in (1, 2))
    print(f"1 worker {one:.0f} s, 2 workers {two:.0f} s: {one / two:.2f}×")
    print(f"two bare processes: {2 * alone / together:.2f}×")


def planning(scratch: Path) -> None:
    """A dry run, less that of a single cell."""
    times = {}
    for cells in (1, 1250, 2500, 5000, 10_000, 20_000):
        settings = f"noise_variance: 1, n: 10, seed: {list(range(cells))}"
        times[cells], peak = run(scratch / f"plan{cells}", settings, "--dry-run", "--quiet")
        each = 1e3 * (times[cells] - times[1]) / cells
        print(f"{cells:,} cells: {times[cells]:.1f} s, {each:.2f} ms a cell, {peak:.0f} MB")


def gathering(scratch: Path) -> None:
    """Cells of the default size, 100 draws at 1000 sizes. One is computed, and stands for them all."""
    directory, settings = scratch / "gather", "noise_variance: 1, n: 1000, seed: {}"
    run(directory, settings.format(0))
    (cell,) = (directory / "results" / "cells" / "learning_curves").iterdir()
    for cells in (36, 360):
        for seed in range(1, cells):
            if not (link := cell.with_name(cell.name.replace("seed=0", f"seed={seed}"))).exists():
                link.hardlink_to(cell)
        run(directory, settings.format(list(range(cells))), "--list-rules")  # this writes its recipe
        (elapsed, ours), (_, theirs) = (timed(directory, ["-c", code]) for code in (GATHER, PEER))
        size = (directory / STUDY).stat().st_size / 1e6
        print(f"{cells} cells, {size:,.0f} MB: {elapsed:.0f} s, {ours:.0f} MB; xarray {theirs:,.0f} MB")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as place:
        for part in (workers, planning, gathering):
            if part.__name__ in sys.argv or len(sys.argv) == 1:
                part(Path(place))
