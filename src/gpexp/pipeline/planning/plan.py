"""The files that a config asks for, as the Snakefile needs them."""

import json
import re
from collections.abc import Iterable, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from gpexp.io.atomic import write_if_changed
from gpexp.papers import catalogue
from gpexp.papers.catalogue import CLAIM_STUDIES, PUBLISHED, PUBLISHED_TABLES
from gpexp.pipeline.config import style
from gpexp.pipeline.execution import stamps
from gpexp.pipeline.execution.actions import MODULES
from gpexp.pipeline.planning.cells import CELLS, RECIPES, Study
from gpexp.pipeline.planning.fingerprint import digest, fingerprint
from gpexp.studies.experiment import is_built_in

STYLE, TARGETS = RECIPES / "style.json", RECIPES / "targets.json"
REPORT = Path("results/report.html")


def files_of(kind: str, study: str) -> list[str]:
    figures = (f"results/figures/{kind}_{study}.{suffix}" for suffix in ("png", "pdf"))
    return [f"results/{kind}/{study}.nc", *figures, f"results/tables/{kind}_{study}.csv"]


def _modules(study: Study, *extras: str) -> list[str]:
    sources = (study.experiment.extras.get(name, "") for name in extras)
    return [source.partition(":")[0] for source in sources if is_built_in(source)]


class Plan:
    """An output's *origin* is a digest of all that decides it, which its stamp is compared with."""

    def __init__(self, studies: Sequence[Study], styles: Sequence[str] = ()) -> None:
        self.styles = styles
        self.studies = {(study.section, study.name): study for study in studies}
        self.targets = sorted({study.target for study in studies if study.target})

    def outputs(self, target: str | None = None) -> list[str]:
        return self._outputs_of([key for key, study in self.studies.items() if study.target == target])

    def reported(self, wildcards: Any = None) -> list[str]:
        """The default target, and whatever else has been run and is still current."""
        return self._outputs_of(
            [key for key, study in self.studies.items() if not study.target or self.is_current(study)]
        )

    def _outputs_of(self, chosen: list[tuple[str, str]]) -> list[str]:
        return [
            *(file for key in chosen for file in files_of(*key)),
            *catalogue.outputs({key: self.studies[key].settings for key in chosen}, self.studies),
        ]

    def makes(self, path: Path) -> bool:
        """Whether a rule of gpexp's writes it, and not one of the user's."""
        return path.is_relative_to(CELLS) or str(path) in self._files

    @cached_property
    def _files(self) -> set[str]:
        return {path for target in (None, *self.targets) for path in self.outputs(target)}

    def study(self, kind: str, name: str) -> Study:
        if (study := self.studies.get((kind, name))) is None:
            raise ValueError(f"the config has no study {name!r} under {kind}")
        return study

    def studies_behind(self, wildcards: Any) -> list[str]:
        exhibit = (PUBLISHED | PUBLISHED_TABLES)[wildcards.name]
        return [f"results/{kind}/{name}.nc" for kind, name in exhibit.studies]

    def claim_studies(self, requested: Iterable[str]) -> list[Study]:
        """Those that this run makes, and those that are current. The table never starts another target."""
        requested = set(requested)
        targets: set[str | None] = {*requested.intersection(self.targets)}
        if not targets or requested & {"all", "reported"}:
            targets.add(None)
        studies = [self.studies[key] for key in CLAIM_STUDIES if key in self.studies]
        return [study for study in studies if study.target in targets or self.is_current(study)]

    def is_current(self, study: Study) -> bool:
        return stamps.is_current(study.path, self._origin([study.recipe_path]))

    def _origin(self, recipes: Iterable[Path], *modules: str) -> str:
        return digest(repr([fingerprint(*modules), *(self._recipes[path] for path in recipes)]))

    def study_origin(self, wildcards: Any) -> str:
        return self._origin([self.study(wildcards.kind, wildcards.study).recipe_path])

    def summary_origin(self, wildcards: Any) -> str:
        study = self.study(wildcards.kind, wildcards.study)
        code = MODULES["summarise"], *_modules(study, "table")
        return digest(self._origin([study.recipe_path, STYLE], *code) + study.drawing)

    def caption(self, wildcards: Any) -> str:
        """As reStructuredText, in which a user's words stay text."""
        caption = self.study(wildcards.kind, wildcards.study).experiment.caption
        return re.sub(r"([\\*`_|])", r"\\\1", " ".join(caption.split()))

    def figure_origin(self, wildcards: Any) -> str:
        exhibit = PUBLISHED[wildcards.name]
        studies = [self.study(*key).recipe_path for key in exhibit.studies]
        return self._origin([*studies, STYLE], MODULES["draw"], exhibit.module)

    def table_origin(self, wildcards: Any) -> str:
        exhibit = PUBLISHED_TABLES[wildcards.name]
        studies = [self.study(*key).recipe_path for key in exhibit.studies]
        return self._origin(studies, MODULES["tabulate"], exhibit.module)

    def claims_origin(self, requested: Iterable[str]) -> str:
        studies = [study.recipe_path for study in self.claim_studies(requested)]
        return self._origin([*studies, TARGETS], MODULES["judge_claims"])

    def series_origin(self, wildcards: Any) -> str:
        return self._origin([], MODULES["train_series"])

    @cached_property
    def _recipes(self) -> dict[Path, str]:
        """The files in which jobs read what their paths do not say."""
        targets = {"/".join(key): self.studies[key].target for key in CLAIM_STUDIES if key in self.studies}
        recipes = {STYLE: style.recipe(self.styles), TARGETS: json.dumps(targets)}
        for study in self.studies.values():
            recipes |= {cell.recipe_path: cell.recipe for cell in study.asked}
            recipes[study.recipe_path] = json.dumps(
                {
                    "settings": dict(sorted(study.settings.items())),
                    "cells": digest(repr([cell.path for cell in study.asked])),
                    "code": fingerprint(
                        MODULES["gather"], *_modules(study, "against", "scores"), wording=False
                    ),
                    "variables": digest(repr(study.experiment.long_names)),
                },
            )
        return recipes

    def write_recipes(self) -> None:
        for path, text in self._recipes.items():
            write_if_changed(path, text)
