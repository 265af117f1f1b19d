"""What cells have looked for beyond what their trial did, which later runs follow too.

A trial does not reach every line. So each task reports what its code looked for, and no cell is saved that
missed a file which is there. What was looked for in vain is noted as well, since it may be there next time.
"""

import json
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from gpexp.io.atomic import write_if_changed
from gpexp.pipeline.custom import libraries
from gpexp.pipeline.custom.sources import digest_of_file, imports_of, roots_from, state_of
from gpexp.pipeline.custom.watch import WRITING, Event, matches, sought
from gpexp.pipeline.planning.cells import RECIPES
from gpexp.pipeline.planning.fingerprint import digest

Record = Mapping[str, Any]
_FOLDER = RECIPES / "needs"


class Need(NamedTuple):
    sort: str  # "inside", "outside" or "module"
    name: str  # a pattern, or a module's
    by: str  # the file of the function that had it
    contents: str = ""  # a digest of what the task found outside


class Learnt(NamedTuple):
    paths: set[str]  # inside, and not known to have been sent
    outside: dict[str, str]  # the contents of each pattern, if they are not those first seen
    modules: list[str]


def reported(events: Sequence[Event], records: Sequence[Record]) -> set[Need]:
    """Where the task ran. Files outside are read in place, so they may differ there, or change meanwhile."""
    needs = {Need("module", event.name, event.by) for event in events if event.action == "import"}
    its_own = {event.name for event in events if event.action in WRITING}
    its_own |= {name for record in records for name in record["scratch"]}
    for event in sought(events):
        if not os.path.isabs(event.name):
            needs.add(Need("inside", event.pattern, event.by))
        elif event.name not in its_own:
            if event.action == "read" and state_of(event.name) != event.state:
                raise ValueError(f"{event.name} changed while it was in use; run again")
            needs.add(Need("outside", event.pattern, event.by, _contents(event.pattern)))
    return needs


def settle(needs: set[Need], records: Sequence[Record]) -> None:
    """Where the run is, before a cell is saved. All are noted, and then the first fault is raised."""
    faults: list[str] = []
    for need in sorted(needs):
        askers = [record for record in records if need.by in record["files"]] or records
        faults += _SETTLERS[need.sort](need, askers, records)
    if faults:
        raise ValueError(faults[0])


def learnt(source: str) -> Learnt:
    found = Learnt(set(), {}, [])
    for file in sorted((_FOLDER / digest(source)).glob("*.json")):
        sort, name, known = json.loads(file.read_bytes())
        if sort == "inside":
            found.paths.update(matches(name) - {*known})
        elif sort == "outside" and (contents := _contents(name)) != known:
            found.outside[name] = contents
        elif sort == "module":
            found.modules.append(name)
    return found


def _inside(need: Need, askers: Sequence[Record], records: Sequence[Record]) -> Iterator[str]:
    sent = [path for record in records for key in ("files", "scratch", "folders") for path in record[key]]
    there = {*sent, *(str(folder) for path in sent for folder in Path(path).parents)}
    found = matches(need.name)
    missed = sorted(path for path in found - there if not Path.cwd().is_relative_to(os.path.abspath(path)))
    for record in askers:
        _note(record, need, [] if missed else sorted(found), anew=bool(missed))
    if missed:
        yield (
            f"your code looks for {missed[0]}, which its trial did not, so it was not sent; list such files "
            "under `files` in the config, or run again, which sends this one"
        )


def _outside(need: Need, askers: Sequence[Record], records: Sequence[Record]) -> Iterator[str]:
    if need.contents != _contents(need.name):
        yield f"a worker does not find in {need.name} what this run does; give it the same, and run again"
        return
    for record in askers:
        first_seen = _note(record, need, need.contents)
        if need.contents != record["outside"].get(need.name, first_seen):
            yield f"{need.name} has changed since this run was planned; run again"


def _module(need: Need, askers: Sequence[Record], records: Sequence[Record]) -> Iterator[str]:
    for record in askers:
        found = imports_of([], [need.name], roots_from(record["roots"]))
        files, packages = found.files - {*record["files"]}, found.packages - {*record["packages"]}
        if files or packages:
            _note(record, need, None)
        if files or libraries.versions(packages):
            yield f"your code imports {need.name}, which its trial did not; run again, which follows it too"


_SETTLERS = {"inside": _inside, "outside": _outside, "module": _module}


def _note(record: Record, need: Need, known: Any, *, anew: bool = False) -> Any:
    """What is known of it, which is as first noted. Each has a file, since batch jobs note side by side."""
    file = _FOLDER / digest(record["function"]) / f"{digest(repr(need[:2]))}.json"
    if anew or not file.exists():
        write_if_changed(file, json.dumps([need.sort, need.name, known]))
    return json.loads(file.read_bytes())[2]


def _contents(pattern: str) -> str:
    return digest(repr([(file, digest_of_file(file)) for file in sorted(matches(pattern))]))
