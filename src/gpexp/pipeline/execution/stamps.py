"""What each study file, figure and table was made from, as a digest beside it.

An output is current if its stamp is the digest that the config and the code now give. So no clock has a say,
and asking writes nothing.
"""

from contextlib import suppress
from pathlib import Path

from gpexp.io.atomic import write_if_changed
from gpexp.pipeline.planning.cells import RECIPES


def path(output: str | Path) -> Path:
    return RECIPES / "made" / f"{Path(output).relative_to('results')}.txt"


def is_current(output: str, origin: str) -> bool:
    with suppress(FileNotFoundError):
        return Path(output).exists() and path(output).read_bytes() == origin.encode()
    return False


def record(output: str, origin: str) -> None:
    write_if_changed(path(output), origin)


def forget(output: str) -> None:
    path(output).unlink(missing_ok=True)
