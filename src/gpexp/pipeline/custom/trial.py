"""One entry of the `custom` section, tried before any cell runs: is it right, and what does it use?"""

import glob
import importlib
import inspect
import io
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, redirect_stdout, suppress
from pathlib import Path
from typing import Any

from gpexp.pipeline.custom import importing, libraries, needs, watch
from gpexp.pipeline.custom.mentions import UNWATCHED, mentioned
from gpexp.pipeline.custom.sources import Imports, imports_of, is_own, read_files, roots_from, state_of
from gpexp.studies.kind import Role, Tried

LOG = Path("results/logs/custom.log")


def examine(
    role: Role, name: str, entry: dict[str, Any], given: Mapping[str, Any], twice: bool
) -> dict[str, Any]:
    """The entry's record. `twice` also tests that a second trial gives the same."""
    place = f"custom.{role.name}.{name}" + "".join(f" with {key} {value}" for key, value in given.items())
    try:
        if "function" not in entry:
            assert role.read
            tried = role.read(entry)
            return {"data": entry, "digest": tried.digest, **tried.facts}
        record, tried = _try(role, entry, given)
        if scratch := record["scratch"]:  # a cache that it has just filled is data from now on
            record = _try(role, entry, given)[0]
            record["scratch"] = [name for name in record["scratch"] if name in scratch]
        if twice and tried.digest and tried.digest != _try(role, entry, given)[1].digest:
            if not role.is_tried_on_toy:
                raise ValueError(
                    "two calls gave different numbers, and so would two workers; give it a fixed seed"
                )
            print(f"gpexp: warning: {place} does not repeat its numbers; draw only from rng", file=sys.stderr)
        return record
    except OSError as error:
        raise ValueError(
            f"{place}: {f'{error.filename}: {error.strerror}' if error.filename else error}"
        ) from None
    except (TypeError, ValueError) as error:
        raise ValueError(f"{place}: {error}") from None


def _try(role: Role, entry: Mapping[str, Any], given: Mapping[str, Any]) -> tuple[dict[str, Any], Tried]:
    source, (place, _, name) = entry["function"], entry["function"].rpartition(":")
    if is_file := place.endswith(".py"):
        place = os.path.relpath(os.path.expanduser(place))
        source = f"{place}:{name}"
    folders = list(dict.fromkeys([os.path.dirname(place) or "."] * is_file + ["."]))
    roots = roots_from(folders)
    named = imports_of([place] * is_file, [place] * (not is_file), roots)
    _refuse_shadows(named)
    tried, release, start = Tried({}, ""), {}, time.time_ns()
    with _afresh(folders, named) as loaded, _watched(roots) as events:
        with _blaming(place):
            function = importing.function_of(source)
            _check_signature(function, name, role.parameters)
            if not named.files:
                release = {"release": importing.release_of(source)}
        # What fails on a toy may work on the study's own problems. If not, their cells say so.
        with _blaming(place, function, excused=role.is_tried_on_toy):
            tried = role.trial(function, *given.values())
    learnt = needs.learnt(source)
    by_name = [place] * (not is_file) + [event.name for event in events if event.action == "import"]
    searched = [*roots, *sorted(loaded.roots)]
    by_name += [name for name in learnt.modules if _is_there(name, searched)]
    paths, scratch = _data(events)
    paths = (paths | learnt.paths) - scratch | _listed(entry.get("files", ()))
    scripts = [path for path in paths if path.endswith(".py") and not os.path.isabs(path)]
    code = imports_of([*named.files, *loaded.files, *scripts], by_name, searched)
    if code.packages & UNWATCHED:
        made = {event.name for event in events if event.action in watch.WRITING}
        paths |= {path for path in mentioned(code.files) - made if os.stat(path).st_mtime_ns < start}
    files = sorted(code.files | {*filter(os.path.isfile, paths)})
    record = {
        "function": source,
        "files": files,
        "digest": read_files(files)[1],
        "folders": sorted(filter(os.path.isdir, paths)),
        "scratch": sorted(scratch - {*files}),
        "outside": learnt.outside,
        "roots": list(dict.fromkeys([*folders, *sorted(code.roots | loaded.roots)])),
        "modules": sorted(code.modules | loaded.modules),
        "packages": sorted(code.packages),
        "libraries": libraries.versions(code.packages),
    }
    return {**record, **release, **tried.facts}, tried


@contextmanager
def _watched(folders: list[str]) -> Iterator[list[watch.Event]]:
    """The list is filled at the end."""
    with tempfile.TemporaryDirectory(prefix="gpexp-") as place:
        watching, events = watch.Watch(Path(place, "journal"), folders), list[watch.Event]()
        with watching.on():
            yield events
        events += watching.events()


def _data(events: list[watch.Event]) -> tuple[set[str], set[str]]:
    """What the code looked for and is there; and of that, what it has changed, which no digest can follow."""
    sought = watch.sought(events)
    written = {event.name for event in events if event.action in watch.WRITING}
    changed = {e.name for e in sought if e.action != "search" and state_of(e.name) != e.state}
    found = {path for event in sought for path in watch.matches(event.pattern)}
    folders = {*filter(os.path.isdir, found)}
    return (found - written) | folders, (found & (changed | written)) - folders


def _is_there(module: str, roots: list[str]) -> bool:
    found = imports_of([], [module], roots)
    return bool(found.files or libraries.versions(found.packages))


def _refuse_shadows(named: Imports) -> None:
    """Which of the two an import found would depend on what a process had imported before."""
    for name in sorted(named.modules):
        file = getattr(sys.modules.get(name), "__file__", None)
        if name in sys.stdlib_module_names or (file and not is_own(file)):
            raise ValueError(f"your module {name} has the name of one of Python's or a library's; rename it")


@contextmanager
def _afresh(folders: list[str], named: Imports) -> Iterator[Imports]:
    """Leaves the process and the folder as they were, and gives the user's modules that were imported."""
    importing.forget(named.modules)
    before, path, bytecode = {*sys.modules}, sys.path[:], sys.dont_write_bytecode
    sys.path[:0], sys.dont_write_bytecode = map(os.path.abspath, folders), True
    importlib.invalidate_caches()
    loaded = Imports(set(), set(), set(), set())
    try:
        with redirect_stdout(io.StringIO()):
            yield loaded
    finally:
        for name in {*sys.modules} - before:
            file = getattr(getattr(sys.modules[name], "__spec__", None), "origin", None)
            if file and os.path.isfile(file) and is_own(file) and not name.startswith(importing.FILES_PREFIX):
                depth = name.count(".") + file.endswith("__init__.py")
                loaded.files.add(file)
                loaded.roots.add(os.path.relpath(Path(file).parents[depth]))
                loaded.modules.add(name.partition(".")[0])
        importing.forget(named.modules | loaded.modules, files=True)
        sys.path[:], sys.dont_write_bytecode = path, bytecode


@contextmanager
def _blaming(place: str, function: Any = None, *, excused: bool = False) -> Iterator[None]:
    """An exception becomes one line. gpexp's own complaints are that already."""
    home = getattr(inspect.getmodule(function), "__file__", None) if function else None
    try:
        yield
    except (Exception, SystemExit) as error:
        line = importing.line_of(error, lambda file: file == home or is_own(file))
        if line is None and isinstance(error, TypeError | ValueError):
            raise
        if line is None and isinstance(error, ModuleNotFoundError):
            raise ValueError(f"there is no module {error.name}; for a file, write {place}.py") from None
        if not excused:
            message = f"{line or place}: {importing.summary_of(error)}"
            with suppress(OSError):
                LOG.parent.mkdir(parents=True, exist_ok=True)
                LOG.write_text(importing.traceback_of(error), encoding="utf-8")
                message += f" (the traceback is in {LOG})"
            raise ValueError(message) from None


def _check_signature(function: Callable[..., Any], name: str, parameters: tuple[str, ...]) -> None:
    try:
        signature = inspect.signature(function)
    except ValueError:  # compiled code may not say
        return
    wanted = f"{name} must take ({', '.join(parameters)})"
    found = f"not ({', '.join(signature.parameters)})"
    try:
        bound = signature.bind(*parameters)
    except TypeError:
        raise ValueError(f"{wanted}, {found}") from None
    if any(key in parameters and key != value for key, value in bound.arguments.items()):
        raise ValueError(f"{wanted} in that order, {found}")


def _listed(patterns: list[str]) -> set[str]:
    files = set()
    for pattern in map(os.path.expanduser, patterns):
        matches = [pattern] if os.path.exists(pattern) else glob.glob(pattern, recursive=True)
        paths = [
            path for match in map(Path, matches) for path in (match, *match.rglob("*")) if path.is_file()
        ]
        if not paths:
            raise ValueError(f"files: there is no file {pattern}")
        files |= {os.path.normpath(path) for path in paths if "__pycache__" not in path.parts}
    return files
