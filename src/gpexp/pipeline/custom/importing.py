"""A user's function from its `file.py:name`, and their line from an exception."""

import hashlib
import inspect
import os
import sys
import traceback
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from importlib import import_module, metadata, util
from importlib.machinery import ModuleSpec, PathFinder
from pathlib import Path
from types import ModuleType
from typing import Any, ClassVar

from gpexp.pipeline.custom.sources import is_own
from gpexp.studies.calling import call
from gpexp.studies.common.keys import suggest
from gpexp.studies.experiment import built_in, is_built_in

FILES_PREFIX = "_gpexp_custom_"  # of the modules made from files, which may have any name
LOG = Path("results/logs/custom.log")


class _Shield:
    """A library that tries an import as it loads, as numba does `coverage`, must not find a user's file."""

    folders: ClassVar[set[str]] = set()  # that hold the user's code, or a copy

    @classmethod
    def find_spec(cls, name: str, path: Any = None, target: Any = None) -> ModuleSpec | None:
        if path is not None or not any(os.path.isfile(f"{folder}/{name}.py") for folder in cls.folders):
            return None
        frames = (frame.f_code for frame, _ in traceback.walk_stack(sys._getframe(1)))
        asker = next(code for code in frames if not code.co_filename.startswith("<frozen"))
        if is_own(asker.co_filename) or asker.co_name != "<module>":
            return None
        if spec := PathFinder.find_spec(
            name, [root for root in sys.path if os.path.abspath(root) not in cls.folders]
        ):
            return spec
        raise ModuleNotFoundError(f"No module named {name!r}", name=name)


def shield(folders: Iterable[str]) -> None:
    _Shield.folders = {*filter(os.path.isdir, _Shield.folders), *folders}
    if _Shield not in sys.meta_path:
        sys.meta_path.insert(sys.meta_path.index(PathFinder), _Shield)


@contextmanager
def on_path(folders: Iterable[str]) -> Iterator[None]:
    """The user's modules can be imported from these, and leave no bytecode."""
    path, bytecode, roots = sys.path[:], sys.dont_write_bytecode, [*map(os.path.abspath, folders)]
    sys.path[:0], sys.dont_write_bytecode = roots, True
    shield(roots)
    try:
        yield
    finally:
        sys.path[:], sys.dont_write_bytecode = path, bytecode


def located(source: str) -> tuple[str, list[str]]:
    """With the path of its file from here, and the folders in which its imports are looked for."""
    place, _, name = source.rpartition(":")
    if not place.endswith(".py"):
        return source, ["."]
    place = os.path.relpath(os.path.expanduser(place))
    return f"{place}:{name}", list(dict.fromkeys([os.path.dirname(place) or ".", "."]))


def called(source: str, arguments: Mapping[str, Any], *positional: Any) -> Any:
    """One of a study's extras, where the run is, with those arguments that it names."""
    if is_built_in(source):
        return call(partial(built_in(source), *positional), arguments)
    source, folders = located(source)
    with on_path(folders), blaming(source.rpartition(":")[0]):
        return call(partial(function_of(source), *positional), arguments)


def with_parameters(function: Callable[..., Any], parameters: Mapping[str, Any]) -> Callable[..., Any]:
    return partial(function, **parameters) if parameters else function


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


@contextmanager
def blaming(place: str, function: Any = None, *, excused: bool = False) -> Iterator[None]:
    """An exception becomes one line. gpexp's own complaints are that already."""
    home = getattr(inspect.getmodule(function), "__file__", None) if function else None
    try:
        yield
    except (Exception, SystemExit) as error:
        line = line_of(error, lambda file: file == home or is_own(file))
        if line is None and isinstance(error, TypeError | ValueError):
            raise
        if line is None and isinstance(error, ModuleNotFoundError):
            raise ValueError(f"there is no module {error.name}; for a file, write {place}.py") from None
        if not excused:
            message = f"{line or place}: {summary_of(error)}"
            with suppress(OSError):
                LOG.parent.mkdir(parents=True, exist_ok=True)
                LOG.write_text(traceback_of(error), encoding="utf-8")
                message += f" (the traceback is in {LOG})"
            raise ValueError(message) from None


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
