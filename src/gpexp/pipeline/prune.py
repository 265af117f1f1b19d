"""What a results directory holds that no study of the config uses: the work behind `gpexp prune`."""

import contextlib
import sys
from argparse import Namespace
from collections.abc import Iterator, Sequence
from pathlib import Path

from gpexp.papers.catalogue import PUBLISHED, PUBLISHED_TABLES
from gpexp.pipeline.config import loading
from gpexp.pipeline.execution import stamps, workspace
from gpexp.pipeline.planning.cells import CELLS, RECIPES, Study
from gpexp.pipeline.planning.plan import Plan, files_of
from gpexp.studies.registry import KINDS
from gpexp.words import counted


def prune(options: Namespace) -> int:
    files = [file.resolve() for file in options.configfile]
    with contextlib.chdir(options.directory):
        if not Path("results").is_dir():
            raise ValueError(f"there is no results directory in {Path.cwd()}")
        configs = [loading.load([file]).studies for file in files or [loading.default_file()]]
        workspace.lock()
        workspace.restore_kept()
        cells = _unused_cells([study for studies in configs for study in studies])
        others = left_over(configs)
        size = sum(path.stat().st_size for path in (*cells, *others))
        more = f" and {counted(len(others), 'other file')}" * bool(others)
        amount = f"{len(cells):,} cells{more} ({size / 1e6:,.1f} MB)"
        for path in (*cells, *others):
            print(path)
        if options.delete:
            _remove_cells(cells)
            _remove_outputs(others)
    advice = "; --delete removes them" * bool(cells or others)
    print(f"Removed {amount}" if options.delete else f"{amount} are in no study{advice}", file=sys.stderr)
    return 0


def _unused_cells(studies: Sequence[Study]) -> list[Path]:
    cells = [cell for study in studies for cell in study.cells]
    cells += filter(None, [cell.beginning() for cell in cells if not Path(cell.path).exists()])
    used = {Path(cell.path) for cell in cells}
    return sorted(path for path in CELLS.glob("[!.]*/*.nc") if path not in used)


def left_over(configs: Sequence[Sequence[Study]]) -> list[Path]:
    """The study files, figures and tables of studies that have been renamed or removed."""
    plans = [Plan(studies) for studies in configs]
    outputs = [path for plan in plans for target in (None, *plan.targets) for path in plan.outputs(target)]
    wanted = {path.casefold() for path in outputs}  # a file system may not tell cases apart
    return sorted({Path(p) for p in _ever_made() if p.casefold() not in wanted and Path(p).exists()})


def _ever_made() -> Iterator[str]:
    """By name. A study has a recipe, which a user's own file in the same folder has not."""
    for kind in KINDS:
        for recipe in (RECIPES / kind).glob("*.json"):
            yield from files_of(kind, recipe.stem)
    yield from (f"results/figures/{name}.{suffix}" for name in PUBLISHED for suffix in ("png", "pdf"))
    yield from (f"results/tables/{name}.csv" for name in (*PUBLISHED_TABLES, "claims"))
    yield "results/report/claims.html"


def _remove_outputs(outputs: Sequence[Path]) -> None:
    """With their stamps, logs and recipes."""
    for path in outputs:
        inside = path.relative_to("results")
        log, recipe = (
            Path("results/logs", inside).with_suffix(".log"),
            (RECIPES / inside).with_suffix(".json"),
        )
        for file in (path, stamps.path(path), log, recipe):
            file.unlink(missing_ok=True)


def _remove_cells(cells: Sequence[Path]) -> None:
    """With their logs, and the recipes that no remaining cell has."""
    for cell in cells:
        cell.unlink()
        Path("results/logs/cells", cell.relative_to(CELLS)).with_suffix(".log").unlink(missing_ok=True)
    digests = {cell.stem.rpartition(",")[2] for cell in CELLS.glob("*/*.nc")}
    for recipe in (RECIPES / "cells").glob("*.json"):
        if recipe.stem not in digests:
            recipe.unlink()
