"""The variables that a run's processes need. Python, glibc and BLAS read them only when they start."""

import os
import sys
import tempfile
from pathlib import Path

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
FOR_WORKERS = {
    "PYTHONHASHSEED": "6640",  # as dask sets it, so that a user's sets have one order in every run
    # By default glibc returns every large array to the system, and the page faults cost a third of a run.
    "MALLOC_TRIM_THRESHOLD_": str(2**28),
    "MALLOC_MMAP_THRESHOLD_": str(2**25),
}


def for_workers() -> dict[str, str]:
    return FOR_WORKERS | dict(os.environ) | ONE_THREAD


def is_set() -> bool:
    return for_workers() == dict(os.environ)


def restart_if_unset() -> None:
    """Workers can then be forked from this process, and need not import again what it has."""
    if not is_set():
        os.execve(sys.executable, [sys.executable, *sys.orig_argv[1:]], for_workers())


def find_cache(otherwise: Path) -> None:
    """Snakemake cannot start without one (its issue 1593), and a home may be read-only, missing or full."""
    try:
        folder = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "snakemake")
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            file.write(b"room")
    except (OSError, RuntimeError):
        os.environ["XDG_CACHE_HOME"] = str(otherwise)
        os.environ.setdefault("MPLCONFIGDIR", str(otherwise / "matplotlib"))
