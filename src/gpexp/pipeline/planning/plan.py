"""The files that a config asks for, as the Snakefile needs them."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from gpexp.io.atomic import write_if_changed
from gpexp.papers import catalogue
from gpexp.papers.catalogue import CLAIM_STUDIES, PUBLISHED, PUBLISHED_TABLES
from gpexp.pipeline.execution.actions import MODULES
from gpexp.pipeline.planning.cells import RECIPES, Study
from gpexp.pipeline.planning.fingerprint import digest, fingerprint


class Plan:
    def __init__(self, studies: Sequence[Study]) -> None:
        self.studies = {(study.kind.name, study.name): study for study in studies}
        self.targets = sorted({study.target for study in studies if study.target})

    def outputs(self, target: str | None = None) -> list[str]:
        return self._outputs_of([key for key, study in self.studies.items() if study.target == target])

    def reported(self, wildcards: Any = None) -> list[str]:
        """The default target, and whatever else has been run and is still current."""
        return self._outputs_of(
            [key for key, study in self.studies.items() if not study.target or _is_current(study)]
        )

    def _outputs_of(self, chosen: list[tuple[str, str]]) -> list[str]:
        """Study files are listed too: otherwise committed figures would leave a fresh clone nothing to do."""
        stems = [f"{kind}_{name}" for kind, name in chosen]
        return [
            *(self.studies[key].path for key in chosen),
            *(f"results/figures/{stem}.{suffix}" for stem in stems for suffix in ("png", "pdf")),
            *(f"results/tables/{stem}.csv" for stem in stems),
            *catalogue.outputs({key: self.studies[key].settings for key in chosen}, self.studies),
        ]

    def cells_of(self, wildcards: Any) -> list[str]:
        if (study := self.studies.get((wildcards.kind, wildcards.study))) is None:
            raise ValueError(f"the config has no study {wildcards.study!r} under {wildcards.kind}")
        return [cell.path for cell in study.cells]

    def studies_behind(self, wildcards: Any) -> list[str]:
        exhibit = (PUBLISHED | PUBLISHED_TABLES)[wildcards.name]
        return [f"results/{kind}/{name}.nc" for kind, name in exhibit.studies]

    def claim_studies(self, requested: Iterable[str]) -> list[str]:
        """Those that this run makes, and those that are current. The table never starts another target."""
        requested = set(requested)
        targets: set[str | None] = {*requested.intersection(self.targets)}
        if not targets or requested & {"all", "reported"}:
            targets.add(None)
        studies = [self.studies[key] for key in CLAIM_STUDIES if key in self.studies]
        return [study.path for study in studies if study.target in targets or _is_current(study)]

    def write_recipes(self) -> None:
        """Put on disk what each study and figure is made from.

        A recipe is rewritten only when it changes, so its age tells Snakemake what is stale even after
        .snakemake/ has been deleted.
        """
        exhibits = {exhibit.module for exhibit in (*PUBLISHED.values(), *PUBLISHED_TABLES.values())}
        code = {"published": (MODULES["draw"], *sorted(exhibits)), "series": (MODULES["train_series"],)}
        code |= {
            f"{study.kind.name}.summary": (MODULES["summarise"], study.kind.module("summary"))
            for study in self.studies.values()
        }
        recipes = {
            RECIPES / f"{name}.json": json.dumps({"code": fingerprint(*modules)})
            for name, modules in code.items()
        }
        for study in self.studies.values():
            recipes |= {cell.recipe_path: cell.recipe for cell in study.cells}
            recipes[study.recipe_path] = json.dumps(
                {
                    "settings": study.settings,
                    "cells": digest(repr([cell.path for cell in study.cells])),
                    "code": fingerprint(
                        MODULES["gather"],
                        *[study.kind.module("scores")] * study.kind.has_scores,
                        wording=False,
                    ),
                    "variables": digest(repr((study.kind.long_names, study.kind.depths))),
                },
                sort_keys=True,
            )
        judged = [recipes[self.studies[key].recipe_path] for key in CLAIM_STUDIES if key in self.studies]
        recipes[RECIPES / "claims.json"] = json.dumps(
            {"code": fingerprint(MODULES["judge_claims"]), "studies": digest(repr(judged))}
        )
        for path, text in recipes.items():
            write_if_changed(path, text)


def _is_current(study: Study) -> bool:
    file = Path(study.path)
    return file.exists() and file.stat().st_mtime >= study.recipe_path.stat().st_mtime
