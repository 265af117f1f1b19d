import re
import tomllib

import yaml
from support import ROOT

# PyPI's name → conda's.
CONDA_NAMES = {"dask": "dask-core", "matplotlib": "matplotlib-base"}


def test_the_conda_environment_lists_what_the_package_needs():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    needed = {f"python {project['requires-python']}"}
    for requirement in project["dependencies"]:
        name, floor = re.fullmatch(r"([\w.-]+)(?:\[.*\])?(.*)", requirement).groups()
        needed.add(f"{CONDA_NAMES.get(name, name)} {floor}".strip())
    assert set(yaml.safe_load((ROOT / "workflow/envs/gpexp.yaml").read_text())["dependencies"]) == needed
