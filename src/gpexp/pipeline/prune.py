"""What gpexp has made in a results directory and no config uses any more: the work behind `gpexp prune`."""

import contextlib
import json
import os
import sys
from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path

from gpexp.io.hdf5 import is_whole
from gpexp.pipeline.config import history, loading
from gpexp.pipeline.execution import damage, leases, outputs, stamps
from gpexp.pipeline.planning.cells import CELLS, RECIPES, Study
from gpexp.pipeline.planning.plan import REPORT, Plan
from gpexp.studies.common.keys import texts_in
from gpexp.studies.experiment import SECTIONS
from gpexp.words import counted

Configs = Sequence[Sequence[Study]]


def prune(options: Namespace) -> int:
    named, forgotten = ([file.resolve() for file in files] for files in (options.configfile, options.forget))
    with contextlib.chdir(options.directory):
        if not Path("results").is_dir():
            raise ValueError(f"there is no results directory in {Path.cwd()}")
        leases.take()
        runs, dropped = _split(history.all_runs(), forgotten)
        if not (runs or dropped or named or loading.USER_CONFIG.exists()):
            raise ValueError("no config is known to have run here; name the ones in use with --configfile")
        configs = _configs(runs, named)
        cells, others = _unused_cells(configs), left_over(configs)
        size = sum(path.stat().st_size for path in (*cells, *others))
        more = f" and {counted(len(others), 'other file')}" * bool(others)
        amount = f"{len(cells):,} cells{more} ({size / 1e6:,.1f} MB)"
        for path in (*cells, *others):
            print(path)
        if options.delete:
            _remove_cells(cells)
            _remove_outputs(others)
            for ran in dropped:
                ran.path.unlink()
    advice = "; --delete removes them" * bool(cells or others)
    print(f"Removed {amount}" if options.delete else f"{amount} are in no study{advice}", file=sys.stderr)
    return 0


def _split(runs: list[history.Ran], forgotten: Sequence[Path]) -> tuple[list[history.Ran], list[history.Ran]]:
    """Those that name none of these files, and the others."""
    names, known = {*map(history.name_of, forgotten)}, {file for ran in runs for file in ran.files}
    if unknown := names - known:
        raise ValueError(f"{min(unknown)} has not run here; these have: {', '.join(sorted(known)) or 'none'}")
    dropped = [ran for ran in runs if names & {*ran.files}]
    return [ran for ran in runs if ran not in dropped], dropped


def _configs(runs: Sequence[history.Ran], named: Sequence[Path]) -> Configs:
    """Each as it is now, and as it last ran unless it has been edited since."""
    files = [*named, *filter(Path.exists, [loading.USER_CONFIG])]
    layers = {json.dumps([[history.name_of(file)], {}]) for file in files}
    layers |= {json.dumps([ran.files, ran.overrides]) for ran in runs if not ran.is_lost}
    configs = []
    for names, overrides in map(json.loads, sorted(layers)):
        try:
            configs.append(loading.load([*map(Path, names)], overrides).studies)
        except ValueError as error:
            has_run = any(ran.files == names for ran in runs)
            raise ValueError(f"{error}" + f" (mend it, or give --forget {names[-1]})" * has_run) from None
    for file in sorted({file for ran in runs for file in ran.files if not Path(file).is_file()}):
        _say(f"{file} has run here and is gone; its results are kept, unless you give --forget {file}")
    return configs + [ran.studies for ran in history.standing(runs)]


def _unused_cells(configs: Configs) -> list[Path]:
    cells = [cell for studies in configs for study in studies for cell in study.asked]
    used = _read_by(configs) | {os.path.realpath(found.path) for cell in cells if (found := cell.on_disk())}
    if unknown := _of_unknown_configs():
        more = f" and {counted(len(unknown) - 1, 'other study file')}" * (len(unknown) > 1)
        _say(f"an earlier gpexp made {unknown[0]}{more}; old cells stay until each is remade or deleted")
    unused = (path for path in CELLS.glob("[!.]*/*.nc") if os.path.realpath(path) not in used)
    return sorted(path for path in unused if _is_our_cell(path, old_ones_too=not unknown))


def _of_unknown_configs() -> list[Path]:
    """Study files from before there were records. Each has a recipe, which a user's own file has not."""
    recipes = (recipe for section in SECTIONS for recipe in sorted((RECIPES / section).glob("*.json")))
    studies = (Path("results", recipe.relative_to(RECIPES)).with_suffix(".nc") for recipe in recipes)
    return [study for study in studies if study.exists() and not outputs.record_of(study).exists()]


def _is_our_cell(path: Path, *, old_ones_too: bool) -> bool:
    """Its checksum says so. One from before there were any is known by its name."""
    recipe = RECIPES / "cells" / f"{path.stem.rpartition(',')[2]}.json"
    if path.is_symlink() or not path.is_file():
        return False
    is_old = path.name.count("=") and recipe.exists() and "checksum" not in json.loads(recipe.read_bytes())
    return (old_ones_too and is_whole(path)) if is_old else damage.is_intact(path)


def left_over(configs: Configs) -> list[Path]:
    """The study files, figures and tables of studies that have been renamed or removed."""
    plans = [Plan(studies) for studies in configs]
    files = [path for plan in plans for target in (None, *plan.targets) for path in plan.outputs(target)]
    wanted = {path.casefold() for path in (*files, str(REPORT))}  # a file system may not tell cases apart
    if not (unwanted := [path for path in outputs.recorded() if str(path).casefold() not in wanted]):
        return []
    used = _read_by(configs) | {os.path.realpath(file) for file in files}
    return sorted(
        path
        for path in unwanted
        if not path.is_symlink() and os.path.realpath(path) not in used and outputs.is_ours(path)
    )


def _read_by(configs: Configs) -> set[str]:
    """A study may take its data from the results of another."""
    texts = {text for studies in configs for study in studies for text in texts_in(study.settings)}
    return {os.path.realpath(os.path.expanduser(text)) for text in texts}


def _remove_outputs(files: Sequence[Path]) -> None:
    """With their records, stamps, logs and recipes."""
    for path in files:
        inside = path.relative_to("results")
        log, recipe = (
            Path("results/logs", inside).with_suffix(".log"),
            (RECIPES / inside).with_suffix(".json"),
        )
        for file in (path, outputs.record_of(path), stamps.path(path), log, recipe):
            file.unlink(missing_ok=True)


def _remove_cells(cells: Sequence[Path]) -> None:
    """With their logs, and the recipes that no remaining cell has."""
    for cell in cells:
        cell.unlink()
        Path("results/logs/cells", cell.relative_to(CELLS)).with_suffix(".log").unlink(missing_ok=True)
    gone, left = ({cell.stem.rpartition(",")[2] for cell in found} for found in (cells, CELLS.glob("*/*.nc")))
    for digest in gone - left:
        (RECIPES / "cells" / f"{digest}.json").unlink(missing_ok=True)


def _say(text: str) -> None:
    print(f"gpexp: {text}", file=sys.stderr)
