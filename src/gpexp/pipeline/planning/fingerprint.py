"""A digest of the code that a result depends on. Snakemake does not see edits to an imported package."""

import ast
import hashlib
import json
import sys
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from gpexp.io.atomic import replacing
from gpexp.pipeline.bundle import PACKAGE
from gpexp.pipeline.planning.wording import without_wording

# The libraries that can change a number, as they are imported and as they are installed.
NUMERICAL = {"numba": "numba", "pandas": "pandas", "sklearn": "scikit-learn"}
# Parsing takes longer than a small run's cells. What it gave is kept, by a digest of all that decides it.
_MEMORY = Path(".snakemake", "gpexp-modules.txt")
_parsed: dict[str, tuple[str, list[str]]] = {}


class _Module(NamedTuple):
    digest: str
    imports: list[str]
    text: tuple[bytes, str]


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
    return [installed for package, installed in NUMERICAL.items() if package in packages]


def edited(*modules: str) -> list[str]:
    """Of all that these lead to, those which this process imported in another form than it digested.

    Asked after each task, since a module may be imported long after a run is planned.
    """
    reached = _reached(modules, False)
    return [name for name in reached if name in sys.modules and _was_edited(name)]


@cache
def _was_edited(module: str) -> bool:
    known = _inspect(module, False)
    return _text(module) != known.text and _inspect.__wrapped__(module, False).digest != known.digest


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


def _text(module: str) -> tuple[bytes, str]:
    """With any data file of its name."""
    file = _source(module).with_suffix(".json")
    return _source(module).read_bytes(), file.read_text() if file.exists() else ""


@cache
def _inspect(module: str, wording: bool) -> _Module:
    text = _text(module)
    key = digest(repr((text, wording, _parser())))
    _parsed[key] = _remembered().get(key) or _parse(*text, wording)
    return _Module(*_parsed[key], text)


def _parse(source: bytes, data: str, wording: bool) -> tuple[str, list[str]]:
    tree = ast.parse(source)
    names = []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            names += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            names += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return digest(without_wording(tree, sentences=not wording) + data), names


@cache
def _parser() -> str:
    return digest(repr((sys.version, _text(__name__), _text(without_wording.__module__))))


@cache
def _remembered() -> dict[str, tuple[str, list[str]]]:
    with suppress(OSError, ValueError):
        checksum, _, content = _MEMORY.read_text().partition("\n")
        if checksum == digest(content):
            return json.loads(content)
    return {}


def remember() -> None:
    """For later processes in this working directory."""
    if _parsed.keys() - _remembered().keys():
        content = json.dumps(_parsed)
        with suppress(OSError), replacing(_MEMORY) as temporary:
            temporary.write_text(f"{digest(content)}\n{content}")
