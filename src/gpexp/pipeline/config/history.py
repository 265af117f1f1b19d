"""The configs that have run in a directory, so that `gpexp prune` knows what they use."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from gpexp.io.atomic import write_if_changed
from gpexp.pipeline.planning.cells import RECIPES, Study
from gpexp.pipeline.planning.fingerprint import digest
from gpexp.studies.experiment import SECTIONS

_FOLDER = RECIPES / "configs"


class Ran(NamedTuple):
    """One text of a config, as it last ran."""

    files: list[str]
    overrides: dict[str, Any]
    texts: list[str | None]  # the digest of each file
    grids: list[list[Any]]  # the section, name, settings and target of each study

    @property
    def path(self) -> Path:
        return _FOLDER / f"{digest(json.dumps(self[:3], sort_keys=True))}.json"

    @property
    def studies(self) -> list[Study]:
        return [Study(*grid) for grid in self.grids if grid[0] in SECTIONS]

    @property
    def is_lost(self) -> bool:
        """Moved or deleted: nothing tells which."""
        return not all(Path(file).is_file() for file in self.files)


def name_of(file: Path) -> str:
    """From the working directory if it lies within, as the two may be moved together."""
    file = file.resolve()
    return str(file.relative_to(Path.cwd()) if file.is_relative_to(Path.cwd()) else file)


def note(files: Sequence[Path], overrides: Mapping[str, Any] | None, studies: Iterable[Study]) -> None:
    grids = [[study.section, study.name, study.settings, study.target] for study in studies]
    ran = Ran([*map(name_of, files)], dict(overrides or {}), [*map(_text, files)], grids)
    write_if_changed(ran.path, json.dumps(ran))


def all_runs() -> list[Ran]:
    runs = []
    for file in sorted(_FOLDER.glob("*.json")):
        try:
            runs.append(Ran(*json.loads(file.read_bytes())))
        except (TypeError, ValueError):
            raise ValueError(f"{file}, the record of a config, is damaged; delete it, and run that") from None
    return runs


def standing(runs: Sequence[Ran]) -> list[Ran]:
    """Those that no edit has replaced: their files are lost, or their text is still here under any name."""
    files = {Path(file) for ran in runs for file in ran.files}
    for folder in {Path(), *(file.parent for file in files)}:
        files |= {*folder.glob("*.y*ml*"), *folder.glob("*/*.y*ml*")}
    texts = {*map(_text, files)}
    return [ran for ran in runs if ran.is_lost or texts.issuperset(ran.texts)]


def _text(file: Path) -> str | None:
    """None for a pipe, which can be read only once."""
    with suppress(OSError):
        return hashlib.sha256(file.read_bytes()).hexdigest() if file.is_file() else None
    return None
