"""Config files → checked studies. Every fault is reported in one line."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from gpexp.pipeline.bundle import DEFAULT_CONFIG
from gpexp.pipeline.config import own_rules, style
from gpexp.pipeline.config.dask_settings import DaskSettings
from gpexp.pipeline.config.reading import read
from gpexp.pipeline.config.schema import SCHEMA, keys_of, schema_with
from gpexp.pipeline.config.validation import validated
from gpexp.pipeline.custom.section import Records, check_entries
from gpexp.pipeline.planning.cells import Study
from gpexp.studies.kind import Kind
from gpexp.studies.registry import KINDS

USER_CONFIG = Path("config/config.yaml")
MOST_CELLS = 20_000
# As names of a target, these would leave out of the run a study that was meant to have no target.
_NO_TARGET = ("null", "none", "false", "no")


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
    entries = validated({"custom": raw.get("custom")}, SCHEMA).get("custom", {})
    check_entries(entries)
    settings, records = validated(raw, schema_with(entries)), Records(entries)
    grids = [
        (kind, name, study) for kind in KINDS.values() for name, study in settings.get(kind.name, {}).items()
    ]
    cells = sum(
        math.prod(len({*study.get(key, [1])}) for key in (*kind.grid, *kind.optional_axes))
        for kind, _, study in grids
    )
    if cells > MOST_CELLS:
        raise ValueError(f"the studies have {cells:,} cells; the limit is {MOST_CELLS:,}")
    if not (studies := [_study(*grid, records) for grid in grids]):
        raise ValueError(f"there is no study; add one under any of {', '.join(KINDS)}")
    if len({study.path.casefold() for study in studies}) < len(studies):
        raise ValueError("two study names differ only in case, and would share a file on some systems")
    return Config(
        studies, DaskSettings(**settings["dask"]).checked(), style.checked(settings.get("style", ()))
    )


def _study(kind: Kind, name: str, settings: dict[str, Any], records: Records) -> Study:
    for key, rule in keys_of(kind).items():
        if rule.get("distinct") and (values := settings.get(key)):
            settings[key] = list(dict.fromkeys(values)) if isinstance(values[0], str) else sorted(set(values))
    target = settings.pop("target", "none")
    records.add_to(settings, kind)
    try:
        kind.check(settings)
    except (OSError, TypeError, ValueError) as error:
        raise ValueError(f"{kind.name}.{name}: {error}") from None
    return Study(kind, name, settings, None if target.lower() in _NO_TARGET else target)
