from pathlib import Path

import pytest
import yaml

from gpexp.pipeline.config import loading
from gpexp.pipeline.planning.plan import Plan


@pytest.fixture
def cells_of(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def plan(text):
        studies = loading.check(yaml.safe_load(text)).studies
        Plan(studies).write_recipes()
        return [Path(cell.path) for study in studies for cell in study.cells]

    return plan
