"""A user's function from its `file.py:name`, and their line from an exception."""

import hashlib
import inspect
import os
import sys
import traceback
from collections.abc import Callable, Collection, Iterable
from contextlib import suppress
from importlib import import_module, metadata, util
from pathlib import Path
from types import ModuleType
from typing import Any

from gpexp.pipeline.custom.sources import is_own
from gpexp.studies.common.keys import suggest

FILES_PREFIX = "_gpexp_custom_"  # of the modules made from files, which may have any name


def module_of(source: str) -> ModuleType:
    """The module's folder must be on the path already, if it imports its neighbours."""
    place = source.rpartition(":")[0]
    if not place.endswith(".py"):
        return import_module(place)
    path = os.path.abspath(os.path.relpath(place))
    name = FILES_PREFIX + hashlib.sha256(os.fsencode(path)).hexdigest()[:12]
    if name not in sys.modules:
        spec = util.spec_from_file_location(name, path)
        assert spec
        assert spec.loader
        sys.modules[name] = module = util.module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except BaseException:
            del sys.modules[name]
            raise
    return sys.modules[name]


def function_of(source: str) -> Callable[..., Any]:
    module, (place, _, name) = module_of(source), source.rpartition(":")
    if not hasattr(module, name):
        known = [key for key, value in vars(module).items() if callable(value) and not key.startswith("_")]
        raise ValueError(f"{place} has no {name!r}" + (f"; {suggest(name, known)}" if known else ""))
    if not callable(function := getattr(module, name)):
        raise ValueError(f"{name} must be a function, not {type(function).__name__}")
    return function


def forget(modules: Collection[str], *, files: bool = False) -> None:
    """So that they are imported afresh, unless compiled; with `files`, those of `file.py:name` too."""
    for name, module in list(sys.modules.items()):
        if (files and name.startswith(FILES_PREFIX)) or name.partition(".")[0] in modules:
            file = getattr(module, "__file__", None)
            if file is None or (file.endswith(".py") and is_own(file)):
                del sys.modules[name]


def release_of(source: str) -> str:
    """What stands for the files of a function that is installed, and so does not travel."""
    module = module_of(source)
    code = ""
    with suppress(OSError, TypeError):
        code = inspect.getsource(inspect.getmodule(function_of(source)) or module)
    version = "".join(versions_of([module.__name__.partition(".")[0]]).values())
    return f"{version} {hashlib.sha256(code.encode()).hexdigest()[:8]}".strip()


def versions_of(packages: Iterable[str]) -> dict[str, str]:
    """Of those that have been imported, as attributes of a study file."""
    versions = {}
    for name in {*packages} & {*sys.modules} - sys.stdlib_module_names:
        version = getattr(sys.modules[name], "__version__", None)
        with suppress(metadata.PackageNotFoundError):
            versions[f"{name.replace('sklearn', 'scikit_learn')}_version"] = str(
                version or metadata.version(name)
            ).replace(", ", ".")  # which parts the versions in a list
    return versions


def line_of(error: BaseException, is_theirs: Callable[[str], bool]) -> str | None:
    """The last line of the user's that the exception passed."""
    if isinstance(error, SyntaxError) and error.filename and is_theirs(error.filename):
        return f"{os.path.relpath(error.filename)}, line {error.lineno}"
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        if is_theirs(frame.filename) and os.path.isfile(frame.filename):
            return f"{os.path.relpath(frame.filename)}, line {frame.lineno}, in {frame.name}"
    return None


def summary_of(error: BaseException) -> str:
    """On one line."""
    text = error.msg if isinstance(error, SyntaxError) else " ".join(str(error).split())
    return type(error).__name__ + f": {text}" * bool(text)


def traceback_of(error: BaseException) -> str:
    """As text, since another process may not have the exception's class. Paths start from here."""
    return "".join(traceback.format_exception(error)).replace(f'File "{Path.cwd()}{os.sep}', 'File "')
