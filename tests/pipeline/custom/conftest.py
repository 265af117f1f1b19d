from pathlib import Path

import pytest

import gpexp
from gpexp.pipeline.config import loading
from gpexp.pipeline.execution.compute import compute_here
from gpexp.pipeline.execution.gather import gather
from gpexp.pipeline.planning.plan import Plan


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
        Plan([study]).write_recipes()
        for cell in study.cells:
            if not Path(cell.path).exists():
                compute_here(cell.path, "1", report=print)
        gather(str(study.recipe_path), study.path)
        return gpexp.open_results(study.path)


@pytest.fixture
def project(tmp_path, monkeypatch):
    (tmp_path / "work").mkdir()
    monkeypatch.chdir(tmp_path / "work")
    return Project()
