"""Config files → checked studies. Every fault is reported in one line."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

from gpexp.pipeline.bundle import DEFAULT_CONFIG
from gpexp.pipeline.config import own_rules, style
from gpexp.pipeline.config.dask_settings import DaskSettings
from gpexp.pipeline.config.reading import read
from gpexp.pipeline.config.schema import SCHEMA, schema_with
from gpexp.pipeline.config.validation import validated
from gpexp.pipeline.custom import importing
from gpexp.pipeline.custom.section import Records, check_entries
from gpexp.pipeline.planning.cells import Study
from gpexp.pipeline.planning.fingerprint import digest
from gpexp.studies.common.keys import labels, spelled
from gpexp.studies.cost import Cost
from gpexp.studies.experiment import SECTIONS, deferred, definition, is_built_in

USER_CONFIG = Path("config/config.yaml")
MOST_CELLS = 20_000
# As names of a target, these would leave out of the run a study that was meant to have no target.
_NO_TARGET = ("null", "none", "false", "no")
_examine = deferred("gpexp.pipeline.custom.trial:of_function")


@dataclass(frozen=True)
class Config:
    studies: list[Study]
    dask: DaskSettings
    style: Sequence[str] = ()


def default_files(snakefile: Path | None) -> list[Path]:
    """Those of a user's Snakefile that have a section of gpexp's; or else the usual one."""
    named = [file for file in own_rules.config_files(snakefile) if _has_section(file)]
    return named or [USER_CONFIG if USER_CONFIG.exists() else DEFAULT_CONFIG]


def _has_section(file: Path) -> bool:
    try:
        return isinstance(found := read(file), Mapping) and not found.keys().isdisjoint(SCHEMA["properties"])
    except ValueError:
        return True  # so that loading names its fault


def load(
    files: Sequence[Path], overrides: Mapping[str, Any] | None = None, snakefile: Path | None = None
) -> Config:
    """Later files, and then the overrides, replace whole sections of earlier ones. A null replaces none."""
    theirs = own_rules.keys(snakefile or own_rules.found()) - {*SCHEMA["properties"]}
    try:
        merged: dict[str, Any] = {}
        for layer in (*map(read, files), overrides):
            if not isinstance(layer, Mapping | None):
                raise ValueError(f"the config must be {SCHEMA['description']}")
            merged |= {
                key: value for key, value in (layer or {}).items() if value is not None or key not in merged
            }
        return check({key: value for key, value in merged.items() if key not in theirs})
    except (OSError, ValueError) as error:
        raise ValueError(f"{', '.join(map(str, files))}: {error}") from None


def check(raw: Mapping[str, Any]) -> Config:
    importing.shield([str(Path.cwd())])  # Snakemake puts it on the path
    entries = validated({"custom": raw.get("custom")}, SCHEMA).get("custom", {})
    check_entries(entries)
    settings, records = validated(raw, schema_with(entries)), Records(entries)
    grids = [
        (key, name, study) for key in settings if key in SECTIONS for name, study in settings[key].items()
    ]
    for section, _, study in grids:
        if parameters := records.parameters(section, study):
            study["parameters"] = parameters
    if (cells := sum(math.prod(Study(*grid).shape) for grid in grids)) > MOST_CELLS:
        raise ValueError(f"the studies have {cells:,} cells; the limit is {MOST_CELLS:,}")
    if not (studies := [_study(*grid, records) for grid in grids]):
        raise ValueError(f"there is no study; add one under any of {', '.join(SECTIONS)}")
    if len({study.path.casefold() for study in studies}) < len(studies):
        raise ValueError("two study names differ only in case, and would share a file on some systems")
    return Config(
        studies, DaskSettings(**settings["dask"]).checked(), style.checked(settings.get("style", ()))
    )


def _study(section: str, name: str, settings: dict[str, Any], records: Records) -> Study:
    target, module = settings.pop("target", "none"), definition(section)
    if uses := list(records.of_names(section, settings)):
        settings["custom"] = uses
    try:
        getattr(module, "check", dict)(settings)
        experiment = module.experiment(settings)
        if functions := list(records.of_functions(experiment, settings.get("files", []))):
            settings["custom"] = uses + functions
        own = {key: source for key, source in experiment.extras.items() if not is_built_in(source)}
        extras = {key: _examine(experiment, source) for key, source in own.items()}
        drawing = digest(repr([extras.get(key) for key in ("plot", "table")]))
        study = Study(section, name, settings, None if target.lower() in _NO_TARGET else target, drawing)
        _check_grid(study, {key: extras[key] for key in ("check", "cost") if key in extras})
    except (OSError, TypeError, ValueError) as error:
        raise ValueError(f"{section}.{name}: {error}") from None
    return study


def _check_grid(study: Study, records: Mapping[str, Mapping[str, Any]]) -> None:
    """The user's check and cost are called at all values of the axes that they take."""
    if taken := {*study.settings.get("parameters", ())} & {*study.experiment.grid, study.experiment.repeat}:
        raise ValueError(f"it has a {min(taken)} already; rename that parameter")
    for axis, values in study.axes.items():
        if twice := [label for label, count in Counter(labels(values)).items() if count > 1]:
            raise ValueError(f"two values of {axis} are both called {twice[0]}")
    for key, record in records.items():
        axes = {axis: values for axis, values in study.axes.items() if axis in record["takes"]}
        for point in (dict(zip(axes, values, strict=True)) for values in product(*axes.values())):
            try:
                found = importing.called(record["function"], {**study.experiment.arguments, **point})
                if key == "cost":
                    Cost.of(found)
                elif found is not None and (isinstance(found, str) or not found):
                    raise ValueError(found or "it returned False")
            except ValueError as error:
                at = ", ".join(f"{axis} {spelled(value)}" for axis, value in point.items())
                raise ValueError(f"{key}{f' at {at}' * bool(at)}: {error}") from None
