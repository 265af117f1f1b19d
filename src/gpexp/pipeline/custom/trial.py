"""A user's function, tried before any cell runs: is it right, and what does it use?"""

import glob
import importlib
import inspect
import io
import os
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, redirect_stdout
from functools import partial
from pathlib import Path
from typing import Any

from gpexp.pipeline.custom import importing, libraries, needs, watch
from gpexp.pipeline.custom.mentions import UNWATCHED, mentioned
from gpexp.pipeline.custom.sources import Imports, imports_of, is_own, read_files, roots_from, state_of
from gpexp.studies.calling import taken
from gpexp.studies.common.keys import spelled, suggest, texts_in
from gpexp.studies.experiment import Experiment
from gpexp.studies.roles import Role, Tried

Record = dict[str, Any]


def of_entry(
    role: Role,
    name: str,
    entry: Record,
    given: Mapping[str, Any],
    parameters: Mapping[str, Any],
    *,
    twice: bool,
) -> Record:
    """Of a name in the `custom` section. `twice` also tests that a second trial gives the same."""
    at = ", ".join(f"{key} {spelled(value)}" for key, value in {**given, **parameters}.items())
    place = f"custom.{role.name}.{name}" + f" with {at}" * bool(at)

    def trial(function: Callable[..., Any]) -> Tried:
        return role.trial(importing.with_parameters(function, parameters), *given.values())

    attempt = partial(_try, entry, partial(_admit, role, parameters), trial, role.is_tried_on_toy)
    with _within(place):
        if "function" not in entry:
            assert role.read
            tried = role.read(entry)
            return {"data": entry, "digest": tried.digest, **tried.facts}
        record, tried = attempt()
        if scratch := record["scratch"]:  # a cache that it has just filled is data from now on
            record = attempt()[0]
            record["scratch"] = [name for name in record["scratch"] if name in scratch]
        if twice and tried.digest and tried.digest != attempt()[1].digest:
            if not role.is_tried_on_toy:
                advice = (
                    "draw only from a parameter rng"
                    if "rng" in (*role.parameters, *role.optional)
                    else "give it a fixed seed"
                )
                raise ValueError(f"two calls gave different numbers, and so would two workers; {advice}")
            print(f"gpexp: warning: {place} does not repeat its numbers; draw only from rng", file=sys.stderr)
        return record


def of_function(experiment: Experiment, source: str, files: Sequence[str] = ()) -> Record:
    """It is imported but not called, which could take hours. So its data is what its source names."""
    with _within(source):
        record = _try({"function": source, "files": files}, partial(_admit_by_name, experiment, source))[0]
    if source in experiment.extras.values():
        return record
    place = record["function"].rpartition(":")[0]
    extras = (importing.located(each)[0] for each in experiment.extras.values())
    spared = [each for each in extras if each.rpartition(":")[0] == place]
    return record | {"spared": spared, "digest": read_files(record["files"], spared)[1]}


def with_files(record: Record, value: Any) -> Record | None:
    """For the files, and the folders with a / in them, that a value names by a relative path."""
    texts = [text for text in texts_in(value) if text.strip("./") and not os.path.isabs(text)]
    patterns = (glob.escape(text) + "/**" * ("/" in text and os.path.isdir(text)) for text in texts)
    files = sorted({path for pattern in patterns for path in watch.matches(pattern) if os.path.isfile(path)})
    return record | {"files": files, "digest": read_files(files)[1]} if files else None


@contextmanager
def _within(place: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        cause = f"{error.filename}: {error.strerror}" if error.filename else error
        raise ValueError(f"{place}: {cause}") from None
    except (TypeError, ValueError) as error:
        raise ValueError(f"{place}: {error}") from None


def _try(
    entry: Mapping[str, Any],
    admit: Callable[[Any, str], Record],
    trial: Callable[[Any], Tried] | None = None,
    is_toy: bool = False,
) -> tuple[Record, Tried]:
    source, folders = importing.located(entry["function"])
    place, _, name = source.rpartition(":")
    is_file = place.endswith(".py")
    roots = roots_from(folders)
    named = imports_of([place] * is_file, [place] * (not is_file), roots)
    _refuse_shadows(named)
    tried, release, start = Tried({}), {}, time.time_ns()
    with _afresh(folders, named) as loaded, _watched(roots) as events:
        with importing.blaming(place):
            function = importing.function_of(source)
            facts = admit(function, name)
            if not named.files:
                release = {"release": importing.release_of(source)}
        # What fails on a toy may work on the study's own problems. If not, their cells say so.
        with importing.blaming(place, function, excused=is_toy):
            tried = trial(function) if trial else tried
    learnt = needs.learnt(source)
    by_name = [place] * (not is_file) + [event.name for event in events if event.action == "import"]
    searched = [*roots, *sorted(loaded.roots)]
    by_name += [name for name in learnt.modules if _is_there(name, searched)]
    paths, scratch = _data(events)
    paths = (paths | learnt.paths) - scratch | _listed(entry.get("files", ()))
    scripts = [path for path in paths if path.endswith(".py") and not os.path.isabs(path)]
    code = imports_of([*named.files, *loaded.files, *scripts], by_name, searched)
    if code.packages & UNWATCHED or not trial:
        made = {event.name for event in events if event.action in watch.WRITING}
        # Only a trial tells whether a file outside is an output. Without one, its cells will say.
        named_files = (path for path in mentioned(code.files) - made if trial or not os.path.isabs(path))
        paths |= {path for path in named_files if os.stat(path).st_mtime_ns < start}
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
    return {**record, **release, **facts, **tried.facts}, tried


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
    importing.forget(named.modules, files=True)
    before = {*sys.modules}
    importlib.invalidate_caches()
    loaded = Imports(set(), set(), set(), set())
    try:
        with importing.on_path(folders), redirect_stdout(io.StringIO()):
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


def _admit(
    role: Role, parameters: Mapping[str, Any], function: Callable[..., Any], name: str
) -> dict[str, Any]:
    try:
        signature = inspect.signature(function)
    except ValueError:  # compiled code may not say
        return {"takes": []}
    takes = taken(function, role.optional, ["rng"] * ("rng" in role.optional))
    wanted = f"{name} must take ({', '.join([*role.parameters, *parameters])})"
    found = f"not ({', '.join(signature.parameters)})"
    try:
        bound = signature.bind(*role.parameters, **dict.fromkeys([*parameters, *takes]))
    except TypeError:
        raise ValueError(f"{wanted}, {found}") from None
    if any(key in role.parameters and key != value for key, value in bound.arguments.items()):
        raise ValueError(f"{wanted} in that order, {found}")
    return {"takes": takes, "parameters": dict(parameters)}


def _admit_by_name(
    experiment: Experiment, source: str, function: Callable[..., Any], name: str
) -> dict[str, Any]:
    """It must be given all that it needs. That of a repeat must also take all that the config gives."""
    signature, is_main = inspect.signature(function), source == experiment.function
    if source in map(experiment.extras.get, ("plot", "table")):
        given, positional, offered = [], [None], []
    else:
        given, positional = [*experiment.arguments, *experiment.grid], []
        offered = ["seed", *("rng", experiment.repeat) * is_main]
    takes = taken(function, given, offered)
    if is_main and (unused := [key for key in given if key not in (*takes, "seed")]):
        others = [key for key in signature.parameters if key not in takes]
        raise ValueError(
            f"{name} has no parameter {unused[0]}" + f"; {suggest(unused[0], others)}" * bool(others)
        )
    if is_main and "seed" in takes and experiment.repeats > 1 and not {"rng", experiment.repeat} & {*takes}:
        raise ValueError(
            f"{name} would get the same seed in every repeat; let it take rng, or list seeds instead"
        )
    try:
        signature.bind(*positional, **dict.fromkeys(takes))
    except TypeError as error:
        wanted = (
            "only the study's dataset"
            if positional
            else f"any of {', '.join(dict.fromkeys(given + offered))}"
        )
        raise ValueError(f"{name} cannot be called ({error}); it may take {wanted}") from None
    return {"takes": takes}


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
