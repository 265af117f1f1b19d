"""A digest of the code that a result depends on. Snakemake does not see edits to an imported package."""

import ast
import hashlib
from functools import cache
from pathlib import Path

from gpexp.pipeline.bundle import PACKAGE


def digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]


@cache
def fingerprint(*modules: str) -> str:
    """Of these modules and all of gpexp that they import. Comments, docstrings and layout do not count."""
    found: dict[str, str] = {}
    waiting = list(modules)
    while waiting:
        module = waiting.pop()
        if module not in found:
            found[module], imported = _inspect(module)
            waiting.extend(imported)
    return digest(repr(sorted(found.items())))


def _source(module: str) -> Path:
    return PACKAGE.joinpath(*module.split(".")[1:]).with_suffix(".py")


@cache
def _inspect(module: str) -> tuple[str, list[str]]:
    """The digest of a module, with any data file of its name, and the modules of gpexp that it imports."""
    tree = ast.parse(_source(module).read_bytes())
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
        elif isinstance(node, ast.Module | ast.ClassDef | ast.FunctionDef) and ast.get_docstring(node):
            del node.body[0]
    data = _source(module).with_suffix(".json")
    content = ast.unparse(tree) + (data.read_text() if data.exists() else "")
    return digest(content), [name for name in names if name.startswith("gpexp.") and _source(name).exists()]
