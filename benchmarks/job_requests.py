"""What a Slurm job asks for, beside the time and the memory that it takes.

python benchmarks/job_requests.py [KIND…] [--sizes small large] [--parallel 2]

Each case is a run with the slurm profile. A command that stands in for `sbatch` notes the job, which is then
run here. The time is processor time, which other work on the machine changes little. The memory is the sum of
the peaks of the processes that live at once. A kind's first job finds no compiled code, as on a new node.
This needs Linux, and the `cluster` and `data` extras. The exit
status is 1 if a job takes more than it asked for, or takes a minute and asked for over three times its need.
"""

import argparse
import contextlib
import json
import os
import re
import shlex
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NamedTuple

import psutil

from gpexp.pipeline.execution.environment import for_workers

CASES = {
    "learning_curves": {
        "small": "kernel: bessel2, dimension: 2, noise_variance: 0.1, n: 1000, draws: 30",
        "large": "kernel: rbf, dimension: 5, noise_variance: 0.1, n: 8000, draws: 4",
    },
    "designs": {
        "small": "kernel: bessel2, noise_variance: 0.1, design: even, n: 200, draws: 5",
        "large": "kernel: bessel3, dimension: 2, noise_variance: 0.1, design: random, n: 4000, draws: 12",
    },
    "orthant": {
        "small": "problem: up_down, dimension: 100, estimator: auto, samples: 4096, trials: 20",
        "large": "problem: markov_probit, dimension: 1500, estimator: auto, samples: 16384, trials: 32",
    },
    "ground_truth": {
        "small": "dimension: 200, estimator: auto, samples: 8192, trials: 10",
        "large": "dimension: 1000, estimator: smc, samples: 32768, trials: 18",
    },
    "evidence": {
        "small": "dataset: crabs, estimator: auto, alpha: 0.1, beta: [1, 10, 100]",
        "large": "dataset: cowles, estimator: auto, alpha: 0.1, beta: [1, 3, 10, 30, 100], trials: 5",
    },
    "classification": {
        "small": "dataset: crabs, classifier: gp, folds: 3",
        "large": "dataset: cowles, classifier: gp, folds: 12",
    },
    "group": {"large": f"kernel: rbf, noise_variance: 0.1, n: 200, seed: {list(range(32))}"},
}
_SLURM = {
    "sbatch": f'exec {shlex.join([sys.executable, os.path.abspath(__file__)])} --as-sbatch "$@"',
    "sacctmgr": "echo ours",
    "sinfo": "echo 'all*'",
    **dict.fromkeys(("sacct", "squeue", "scontrol", "scancel"), ""),
}
_RECORD = "job.json"


class Job(NamedTuple):
    seconds_asked: int
    seconds: float
    mb_asked: int
    mb: float
    failure: str

    @property
    def ratios(self) -> tuple[float, float]:
        return self.seconds_asked / self.seconds, self.mb_asked / self.mb

    @property
    def is_honest(self) -> bool:
        return min(self.ratios) >= 1 and (self.seconds < 60 or max(self.ratios) <= 3)


def _peak_mb(process: psutil.Process) -> float:
    """In Slurm's megabytes, of 2²⁰ bytes."""
    with contextlib.suppress(OSError):
        if found := re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process.pid}/status").read_text()):
            return int(found[1]) / 1024
    return 0


def as_sbatch(arguments: list[str]) -> None:
    """It notes the job and refuses it, which spares the run its wait for Slurm's word."""
    minutes, memory = (int(re.search(rf" {flag}(\d+)", " ".join(arguments))[1]) for flag in ("-t ", "--mem="))
    Path(_RECORD).write_text(json.dumps([minutes, memory, Path(arguments[-1]).read_text()]))
    raise SystemExit("noted")


def run_job(directory: Path, env: dict[str, str]) -> Job:
    minutes, memory, script = json.loads((directory / _RECORD).read_text())
    (logs := directory / ".snakemake/slurm_logs").mkdir(exist_ok=True)
    job, peak = psutil.Popen(["sh", "-c", script], cwd=directory, env=env | {"SLURM_JOB_ID": "1"}), 0.0
    while not (end := os.wait4(job.pid, os.WNOHANG))[0]:
        peak = max(peak, sum(map(_peak_mb, [job, *job.children(recursive=True)])))
        time.sleep(0.2)
    _, status, usage = end
    failure = (logs / "1.log").read_text() * bool(status)
    return Job(60 * minutes, usage.ru_utime + usage.ru_stime, memory, peak, failure)


def measure(scratch: Path, kind: str, size: str) -> Job:
    (directory := scratch / kind / size).mkdir(parents=True)
    section = "learning_curves" if kind == "group" else kind
    (directory / "config.yaml").write_text(f"{section}: {{one: {{{CASES[kind][size]}}}}}")
    env = for_workers() | {
        "PATH": f"{scratch / 'bin'}:{os.environ['PATH']}",
        "NUMBA_CACHE_DIR": str(scratch / kind / "compiled"),
        "GPEXP_PYTHON": sys.executable,
    }
    env.pop("PYTHONDONTWRITEBYTECODE", None)  # or each process compiles all that it imports
    options = ["--configfile", "config.yaml", "--profile", "slurm", "--retries", "0"]
    run = subprocess.run(
        [sys.executable, "-m", "gpexp", "run", *options],
        cwd=directory,
        env=env,
        capture_output=True,
        text=True,
    )
    if not (directory / _RECORD).exists():
        raise SystemExit(f"{kind}, {size}: {run.stderr}")
    if (job := run_job(directory, env)).failure:
        raise SystemExit(f"{kind}, {size}: {job.failure}")
    times = f"{job.seconds:.0f} | {job.seconds_asked} | {job.ratios[0]:.1f}"
    memory = f"{job.mb:,.0f} | {job.mb_asked:,} | {job.ratios[1]:.1f}"
    print(f"| {kind}, {size} | {times} | {memory} |{' missed' * (not job.is_honest)}", flush=True)
    return job


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("kinds", nargs="*", metavar="KIND", help=f"any of {', '.join(CASES)}")
    parser.add_argument("--sizes", nargs="+", choices=("small", "large"), default=("small", "large"))
    parser.add_argument("--parallel", type=int, default=2, help="kinds at once")
    options = parser.parse_args()
    if unknown := set(options.kinds) - set(CASES):
        parser.error(f"there is no kind {unknown.pop()}")
    print("| Job | Seconds | Asked | Ratio | MB | Asked | Ratio |\n|---|---|---|---|---|---|---|")
    with tempfile.TemporaryDirectory() as place, ThreadPoolExecutor(options.parallel) as pool:
        Path(place, "bin").mkdir()
        for name, text in _SLURM.items():
            Path(place, "bin", name).write_text(f"#!/bin/sh\n{text}\n")
            Path(place, "bin", name).chmod(0o755)

        def jobs_of(kind: str) -> list[Job]:
            return [measure(Path(place), kind, size) for size in CASES[kind] if size in options.sizes]

        jobs = [job for found in pool.map(jobs_of, options.kinds or CASES) for job in found]
    return int(not all(job.is_honest for job in jobs))


if __name__ == "__main__":
    if sys.argv[1:2] == ["--as-sbatch"]:
        as_sbatch(sys.argv[2:])
    sys.exit(main())
