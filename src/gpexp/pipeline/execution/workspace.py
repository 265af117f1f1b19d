"""What a run that died, or another machine's clock, leaves to be put right. Only with the lease."""

import os
import re
import shutil
import tempfile
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from gpexp.pipeline.execution import leases, outputs

_UNFINISHED = re.compile(r"\..+\.(nc|png|pdf|csv|html|json|txt|log)\.\d+\.partial")  # as `replacing` names it


def clear_leftovers() -> None:
    shutil.rmtree(outputs.STAGE, ignore_errors=True)
    for path in Path("results").rglob(".*.partial"):
        if _UNFINISHED.fullmatch(path.name):
            path.unlink()


def redate_future(paths: Iterable[str]) -> None:
    """Snakemake fails a job whose input is dated after its output, as a clock that is ahead leaves it."""
    with tempfile.TemporaryFile(dir=leases.FOLDER) as file:
        now = os.fstat(
            file.fileno()
        ).st_mtime_ns  # by the file system's clock, which may not be this machine's
    for path in paths:
        with suppress(OSError):
            if os.stat(path).st_mtime_ns > now:
                os.utime(path, ns=(now, now))
