"""The files that a config asks for, as the Snakefile needs them."""

import json
from collections.abc import Sequence
from typing import Any

from gpexp.experiments.cells import RECIPES, Study
from gpexp.experiments.fingerprint import digest, fingerprint
from gpexp.io.atomic import write_if_changed
from gpexp.plots.catalogue import PUBLISHED, PUBLISHED_TABLES


class Plan:
    def __init__(self, studies: Sequence[Study]) -> None:
        self.studies = {(study.kind.name, study.name): study for study in studies}
        self.targets = sorted({study.target for study in studies if study.target})

    def outputs(self, target: str | None = None) -> list[str]:
        """Study files are listed too: otherwise committed figures would leave a fresh clone nothing to do."""
        files = []
        for (kind, name), study in self.studies.items():
            if study.target == target:
                published = [figure for figure, entry in PUBLISHED.items() if entry.study == (kind, name)]
                tables = [table for table, entry in PUBLISHED_TABLES.items() if entry.study == (kind, name)]
                files += [
                    study.path,
                    *(f"results/tables/{table}.csv" for table in (f"{kind}_{name}", *tables)),
                ]
                for figure in (f"{kind}_{name}", *published):
                    files += [f"results/figures/{figure}.png", f"results/figures/{figure}.pdf"]
                if "series" in study.settings.get("estimator", ()):
                    files.append("results/tables/series.csv")
        return files

    def cells_of(self, wildcards: Any) -> list[str]:
        if (study := self.studies.get((wildcards.kind, wildcards.study))) is None:
            raise ValueError(f"the config has no study {wildcards.study!r} under {wildcards.kind}")
        return [cell.path for cell in study.cells]

    def study_behind(self, wildcards: Any) -> str:
        return "results/{}/{}.nc".format(*(PUBLISHED | PUBLISHED_TABLES)[wildcards.name].study)

    def write_recipes(self) -> None:
        """Put on disk what each study and figure is made from.

        A recipe is rewritten only when it changes, so its age tells Snakemake what is stale even after
        .snakemake/ has been deleted.
        """
        recipes = {
            RECIPES / f"{name}.json": json.dumps({"code": fingerprint(f"gpexp.experiments.{module}")})
            for name, module in (("plots", "figures"), ("series", "series_job"))
        }
        for (kind, name), study in self.studies.items():
            recipes |= {cell.recipe_path: cell.recipe for cell in study.cells}
            recipes[RECIPES / kind / f"{name}.json"] = json.dumps(
                {
                    "settings": study.settings,
                    "cells": digest(repr([cell.path for cell in study.cells])),
                    "code": fingerprint("gpexp.experiments.gather"),
                },
                sort_keys=True,
            )
        for path, text in recipes.items():
            write_if_changed(path, text)
