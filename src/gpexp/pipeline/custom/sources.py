"""Which files are the user's own, which of them a module may import, and their digest."""

import ast
import hashlib
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from importlib.machinery import EXTENSION_SUFFIXES
from pathlib import Path
from typing import NamedTuple

from gpexp.pipeline.bundle import PACKAGE
from gpexp.pipeline.planning.fingerprint import digest
from gpexp.pipeline.planning.wording import without_wording

MOST_BYTES = 200 * 10**6  # of the files that travel with each task
_NOT_OWN = (str(PACKAGE), *(sysconfig.get_path(name) for name in ("stdlib", "platstdlib")))
_INSTALLED = {"site-packages", "dist-packages", "__pycache__"}
_BY_NAME = ("globals", "vars", "eval", "exec", "getattr")  # ways to reach a function without naming it


class Imports(NamedTuple):
    files: set[str]  # the user's modules, by their paths from the working directory
    roots: set[str]  # the folders from which those are imported
    modules: set[str]  # their first names
    packages: set[str]  # the first names of all else


def is_own(file: str) -> bool:
    """Not of Python, gpexp or an installed package. A package that is being developed in place is own."""
    path = Path(os.path.abspath(file))
    return not (file.startswith("<") or _INSTALLED & {*path.parts} or any(map(path.is_relative_to, _NOT_OWN)))


def roots_from(folders: Iterable[str]) -> list[str]:
    """These, and the user's other folders on Python's path."""
    return list(
        dict.fromkeys([*folders, *(os.path.relpath(root or ".") for root in sys.path if is_own(root))])
    )


def imports_of(files: Iterable[str], names: Iterable[str], roots: Sequence[str]) -> Imports:
    """Of these files and module names, read from the source: a trial does not reach every line."""
    found, waiting = Imports(set(), set(), set(), set()), list(files)

    def follow(name: str) -> None:
        first = name.partition(".")[0]
        for root in roots if first != "gpexp" else ():
            if paths := list(_along(Path(root), name)):
                waiting.extend(paths)
                found.roots.add(root)
                found.modules.add(first)
                return
        found.packages.add(first)

    for name in names:
        follow(name)
    while waiting:
        if (file := os.path.relpath(waiting.pop())) not in found.files:
            found.files.add(file)
            for level, name in imported_by(Path(file).read_bytes()):
                if level:
                    waiting.extend(_along(Path(file, *[os.pardir] * level), name))
                else:
                    follow(name)
    return found._replace(packages=found.packages - found.modules)


def _along(root: Path, name: str) -> Iterator[str]:
    """The files that importing a.b.c from that folder would run."""
    place = os.path.normpath(root)
    for part in name.split("."):
        place = os.path.join(place, part)
        yield from filter(
            os.path.isfile, (place + end for end in (".py", "/__init__.py", *EXTENSION_SUFFIXES))
        )


def imported_by(source: bytes) -> Iterator[tuple[int, str]]:
    """Each name, and the dots before it. Faulty source is left for Python to report, if it is ever run."""
    with suppress(SyntaxError, ValueError):
        for node in ast.walk(ast.parse(source)):
            match node:
                case ast.Import(names):
                    yield from ((0, alias.name) for alias in names)
                case ast.ImportFrom(module, names, level):
                    yield from ((level, f"{module or ''}.{alias.name}".strip(".")) for alias in names)
                case ast.Call(ast.Name(called) | ast.Attribute(_, called), [ast.Constant(str(name)), *_]):
                    if called in ("import_module", "__import__") and not name.startswith("."):
                        yield 0, name


def read_files(files: Sequence[str], spared: Sequence[str] = ()) -> tuple[dict[str, bytes], str]:
    """The contents of those that travel, and the digest of all. One named by an absolute path stays.

    The `spared` functions, each `file.py:name`, count only if their own file may call them.
    """
    travelling = [file for file in files if not os.path.isabs(file)]
    if sum(map(os.path.getsize, travelling)) > MOST_BYTES:
        raise ValueError(
            f"its files, such as {max(travelling, key=os.path.getsize)}, hold over {MOST_BYTES // 10**6} MB, "
            "which is too much to send with each task; keep the data outside this folder, and read it by its "
            "absolute path"
        )
    contents = {file: Path(file).read_bytes() for file in travelling}
    return contents, digest(repr([_digest_of(file, contents, spared) for file in files]))


def state_of(path: str | Path) -> list[int] | None:
    """Its size and its time, which change with its contents."""
    with suppress(OSError, ValueError):
        found = os.stat(path)
        return [found.st_size, found.st_mtime_ns]
    return None


def digest_of_file(path: str | Path) -> str:
    """A file is read again only if it has been touched."""
    found = os.stat(path)
    return _digest_at(os.path.abspath(path), found.st_size, found.st_mtime_ns, found.st_ctime_ns)


@lru_cache(maxsize=2**14)
def _digest_at(path: str, *state: int) -> str:
    with open(path, "rb") as stream:
        return hashlib.file_digest(stream, "sha256").hexdigest()


def _digest_of(file: str, contents: Mapping[str, bytes], spared: Sequence[str]) -> str:
    if file not in contents:
        return digest_of_file(file)
    if file.endswith(".py"):
        with suppress(SyntaxError, ValueError):
            tree = ast.parse(contents[file])
            names = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
            if names.isdisjoint(_BY_NAME):
                own = (node for node in tree.body if isinstance(node, ast.FunctionDef))
                unused = [node for node in own if f"{file}:{node.name}" in spared and node.name not in names]
                tree.body = [node for node in tree.body if node not in unused]
            return digest(without_wording(tree, sentences=False))
    return hashlib.sha256(contents[file]).hexdigest()
