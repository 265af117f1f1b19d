from pathlib import Path
from unittest import mock

import pandas as pd
import pytest
from matplotlib.figure import Figure

import gpexp
from gpexp.pipeline.config import loading
from gpexp.pipeline.execution.compute import compute_here
from gpexp.pipeline.execution.gather import gather
from gpexp.pipeline.execution.summarise import summarise
from gpexp.pipeline.planning.plan import STYLE, Plan


class Project:
    """A user's folder, whose cells are computed as a batch job computes them."""

    def write(self, files):
        for name, text in files.items():
            Path(name).parent.mkdir(parents=True, exist_ok=True)
            Path(name).write_text(text)

    def load(self, config):
        self.write({"config.yaml": config})
        return loading.load([Path("config.yaml")]).studies

    def run(self, config):
        (study,) = self.load(config)
        self.study = study
        Plan([study]).write_recipes()
        for cell in study.cells:
            if not Path(cell.path).exists():
                compute_here(cell.path, "1", report=print)
        gather(str(study.recipe_path), study.path)
        return gpexp.open_results(study.path)

    def summary(self):
        """The figure and the table of the last study."""
        figures = []
        with mock.patch.object(Figure, "savefig", lambda figure, *_, **__: figures.append(figure)):
            summarise(self.study.path, str(STYLE), "figure.png", "figure.pdf", "table.csv")
        return figures[0], pd.read_csv("table.csv")

    def estimates(self, source="m.py:f", trials=2):
        """The study of one estimator in 12 dimensions, which its trial on a small problem does not reach."""
        study = f"problem: identity, dimension: 12, estimator: x, samples: 1, trials: {trials}"
        return self.run(f"custom: {{estimators: {{x: {source}}}}}\northant: {{a: {{{study}}}}}").squeeze()

    def value(self, source="m.py:f"):
        """That of all its trials."""
        (value,) = {*self.estimates(source).log_probability.values}
        return value

    def cells(self):
        return {*Path("results/cells/orthant").glob("*.nc")}


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "work [2]").mkdir()
    monkeypatch.chdir(tmp_path / "work [2]")
    return Project()
