"""A digest of the code that a result depends on. Snakemake does not see edits to an imported package."""

import ast
import hashlib
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gpexp.pipeline.bundle import PACKAGE
from gpexp.pipeline.planning.wording import without_wording

# The libraries that can change a number, as they are imported and as they are installed.
_NUMERICAL = {"numba": "numba", "pandas": "pandas", "sklearn": "scikit-learn"}


class _Module(NamedTuple):
    digest: str
    imports: list[str]


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@cache
def fingerprint(*modules: str, wording: bool = True) -> str:
    """Of these modules and all of gpexp that they import. Comments, docstrings and layout do not count.

    Nor do the messages of errors. Without `wording`, which only figures and tables show, no sentence does.
    """
    return digest(repr(sorted((name, found.digest) for name, found in _reached(modules, wording).items())))


def libraries(*modules: str) -> list[str]:
    """The numerical libraries besides numpy and scipy that these modules lead to."""
    packages = {
        name.partition(".")[0] for found in _reached(modules, False).values() for name in found.imports
    }
    return [installed for package, installed in _NUMERICAL.items() if package in packages]


@cache
def _reached(modules: tuple[str, ...], wording: bool) -> dict[str, _Module]:
    found: dict[str, _Module] = {}
    waiting = list(modules)
    while waiting:
        if (module := waiting.pop()) not in found:
            found[module] = _inspect(module, wording)
            imports = found[module].imports
            waiting += [name for name in imports if name.startswith("gpexp.") and _source(name).exists()]
    return found


def _source(module: str) -> Path:
    return PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")


@cache
def _inspect(module: str, wording: bool) -> _Module:
    """With any data file of its name."""
    tree = ast.parse(_source(module).read_bytes())
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    file = _source(module).with_suffix(".json")
    data = file.read_text() if file.exists() else ""
    return _Module(digest(without_wording(tree, sentences=not wording) + data), names)
