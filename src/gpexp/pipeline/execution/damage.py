"""Cells and study files that a copy, a crash or a disk has damaged, removed before a run is planned."""

from collections.abc import Iterator
from pathlib import Path

from gpexp.io import checksums
from gpexp.io.hdf5 import is_cut_short, is_whole
from gpexp.pipeline.execution import outputs, stamps
from gpexp.pipeline.planning.cells import Study
from gpexp.pipeline.planning.plan import Plan


def discard(plan: Plan) -> list[Path]:
    """Their studies are marked as stale."""
    discarded = []
    for study in plan.studies.values():
        for path in _damaged(study, is_current=plan.is_current(study)):
            discarded.append(path)
            path.unlink()
            stamps.forget(study.path)
    return discarded


def _damaged(study: Study, *, is_current: bool) -> Iterator[Path]:
    """Each is gone before the next is looked for, as another cell may then be used in its place.

    A finished study is made from nothing more, so its files are read in full only if they are newer than it.
    """
    stamp = stamps.path(study.path)
    finished = stamp.stat().st_mtime_ns if is_current else -1
    file = Path(study.path)
    is_gpexps = file.is_file() and (outputs.record_of(file).exists() or stamp.exists())
    if is_gpexps and (
        is_cut_short(file) or (file.stat().st_mtime_ns > finished and checksums.is_wrong(file))
    ):
        finished = -1
        yield file
    for cell in study.asked:
        while used := cell.on_disk():
            path = Path(used.path)
            if is_whole(path) and (path.stat().st_mtime_ns <= finished or is_intact(path)):
                break
            yield path


def is_intact(cell: Path) -> bool:
    with cell.open("rb") as stream:
        return checksums.is_right(stream, cell.name)
