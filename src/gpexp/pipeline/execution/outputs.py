"""Which study files, figures and tables are gpexp's: those whose bytes are still the ones that it wrote.

Any other file is the user's, whatever its name, and is neither written over nor pruned.
"""

import hashlib
import shutil
import tempfile
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from gpexp.io.atomic import replacing, write_if_changed
from gpexp.pipeline.execution import stamps
from gpexp.pipeline.planning.cells import RECIPES
from gpexp.words import counted

STAGE = Path("results/.staged")
_RECORDS = RECIPES / "written"


def record_of(output: str | Path) -> Path:
    return _RECORDS / f"{Path(output).relative_to('results')}.txt"


def recorded() -> list[Path]:
    """All that gpexp has written here, whatever has become of it."""
    return [Path("results", file.relative_to(_RECORDS)).with_suffix("") for file in _RECORDS.rglob("*.txt")]


def is_ours(output: str | Path) -> bool:
    return Path(output).is_file() and _digest(output) in _digests(output)


def adopt(*outputs: str | Path) -> None:
    for output in outputs:
        write_if_changed(record_of(output), _digest(output))


def unrecorded(outputs: Sequence[str], log: str) -> list[str]:
    """Those that a job wrote before there were records: they are dated between its log and its stamp."""
    with suppress(FileNotFoundError):
        start, end = (file.stat().st_mtime_ns for file in (Path(log), stamps.path(outputs[0])))
        files = [output for output in outputs if Path(output).is_file() and not record_of(output).exists()]
        return [file for file in files if start <= Path(file).stat().st_mtime_ns <= end]
    return []


def refuse_others(outputs: Iterable[str | Path]) -> None:
    """A FIFO or a device holds nothing that could be lost."""
    taken = [p for p in map(Path, outputs) if p.is_dir() or (p.is_file() and not is_ours(p))]
    if taken:
        how = "has changed since gpexp wrote it" if _digests(taken[0]) else "is not known to be gpexp's"
        others = ", ".join(map(str, taken[1:3])) + ", …" * (len(taken) > 3)
        more = f" (as would {counted(len(taken) - 1, 'more file')}: {others})" * bool(others)
        raise FileExistsError(f"{taken[0]} {how}, and would be replaced{more}; move it away or delete it")


@contextmanager
def staged(outputs: Sequence[str]) -> Iterator[dict[str, str]]:
    """A name to write each to. If the block ends without an error, they are put in their places."""
    STAGE.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory(dir=STAGE) as folder:
        names = {output: f"{folder}/{output}" for output in outputs}
        try:
            yield names
        except OSError as error:
            error.args = tuple(a.replace(f"{folder}/", "") if isinstance(a, str) else a for a in error.args)
            raise
        refuse_others(outputs)
        for output, name in names.items():
            put(Path(name), Path(output))


def put(file: Path, output: Path) -> None:
    """Whenever this is cut off, the record holds for what is there."""
    new = _digest(file)
    write_if_changed(record_of(output), "\n".join([*_digests(output), new]))
    with replacing(output) as temporary:
        shutil.copyfile(file, temporary)
    write_if_changed(record_of(output), new)


def _digests(output: str | Path) -> list[str]:
    with suppress(FileNotFoundError):
        return record_of(output).read_text().split()
    return []


def _digest(file: str | Path) -> str:
    with open(file, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()
