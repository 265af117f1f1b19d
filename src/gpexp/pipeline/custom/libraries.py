"""The installed libraries behind a user's code, each with a text that changes when it does.

A release is known by its version, and names the others that it needs. A library that was built or copied
here may change and keep its version, or have none, so its files are digested. Nothing is imported.
"""

import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from importlib import metadata, util
from pathlib import Path
from sys import modules, stdlib_module_names
from typing import NamedTuple

from packaging.requirements import InvalidRequirement, Requirement
from packaging.utils import canonicalize_name

from gpexp.pipeline.bundle import PACKAGE
from gpexp.pipeline.custom.sources import digest_of_file, imported_by, is_own, state_of
from gpexp.pipeline.planning.fingerprint import NUMERICAL, digest

_NO_NUMBERS = ("bundled", "cli", "papers", "pipeline", "plots")  # of gpexp's folders
_MOST_PARSED = 250_000  # bytes of source, a fifth of a second; a larger release is trusted to name its needs


class _Survey(NamedTuple):
    """Of one package, and all that it leads to."""

    places: list[Path]
    versions: dict[str, str]
    states: dict[Path, list[int] | None]  # of the files and folders that those were read from


_surveys: dict[str, _Survey] = {}
_replaced: set[str] = set()  # since this process imported them


def versions(packages: Iterable[str]) -> dict[str, str]:
    """As they are on disk now. One that is not installed is left out."""
    found: dict[str, str] = {}
    for package in sorted({*packages}):
        old, places = _surveys.get(package), _places(package)
        if not old or old.places != places or any(state_of(p) != was for p, was in old.states.items()):
            _surveys[package] = new = _Survey(places, {}, {})
            _follow(package, new, set())
            if old and old.versions != new.versions and package in modules:
                _replaced.add(package)
        found |= _surveys[package].versions
    return dict(sorted(found.items()))


def check(packages: list[str], planned: dict[str, str]) -> None:
    """That this process runs the planned versions."""
    found = versions(packages)
    if others := sorted(name for name in {*planned, *found} if planned.get(name) != found.get(name)):
        name = others[0]
        raise ValueError(
            f"the run was planned with {name} {planned.get(name, 'not installed')}, and a worker has "
            f"{found.get(name, 'none')}; install the same everywhere, restart the workers, and run again"
        )
    if replaced := _replaced.intersection(packages):
        raise ValueError(f"{min(replaced)} has changed since a worker imported it; restart the workers")


def _places(package: str) -> list[Path]:
    """Its file or its folders; but not the user's plain folders, nor what is in the working directory."""
    with suppress(ImportError, ValueError):
        if package not in stdlib_module_names and (spec := util.find_spec(package)):
            places = [
                Path(place) for place in spec.submodule_search_locations or [spec.origin or ""] if place
            ]
            return [p for p in places if not is_own(str(p)) or (spec.origin and p.parent != Path.cwd())]
    return []


def _follow(package: str, survey: _Survey, seen: set[str]) -> None:
    if package in seen:
        return
    seen.add(package)
    if package == "gpexp":  # of all that it needs, only these can change a number
        files = [file for file in _files(PACKAGE) if file.relative_to(PACKAGE).parts[0] not in _NO_NUMBERS]
        survey.versions[package] = _digest(files, survey)
        for name in ("numpy", "scipy", *NUMERICAL):
            _follow(name, survey, seen)
        return
    if not (places := _places(package)):
        return
    owners = [owner for place in places for owner in _owners(package, place.parent)]
    survey.states.update({path: state_of(path) for place in places for path in (place, place.parent)})
    is_release = bool(owners) and all(map(_is_release, owners))
    sources = _small_source(places)
    files = sources if is_release else [file for place in places for file in _files(place)]
    texts = [owner.version for owner in owners] + [_digest(files, survey)] * bool(files)
    survey.versions[package] = " ".join(texts)
    for file in sources if owners else [file for file in files if file.suffix == ".py"]:
        for level, name in imported_by(file.read_bytes()):
            if not level:
                _follow(name.partition(".")[0], survey, seen)
    for owner in owners:
        _follow_needs(owner, set(), survey, seen)


def _follow_needs(owner: metadata.Distribution, extras: set[str], survey: _Survey, seen: set[str]) -> None:
    for text in owner.requires or ():
        with suppress(InvalidRequirement, metadata.PackageNotFoundError):
            need = Requirement(text)
            if need.marker and not any(need.marker.evaluate({"extra": extra}) for extra in {"", *extras}):
                continue
            name = canonicalize_name(need.name)
            if (key := f"{name}{sorted(need.extras)}") in seen:
                continue
            seen.add(key)
            if name != "gpexp":
                needed = metadata.distribution(name)
                survey.versions[f"the release of {name}"] = needed.version
                _follow_needs(needed, need.extras, survey, seen)
            if name == "gpexp" or not _is_release(needed):
                tops = "" if name == "gpexp" else needed.read_text("top_level.txt")
                for package in (tops or name.replace("-", "_")).split():
                    _follow(package, survey, seen)


def _owners(package: str, site: Path) -> list[metadata.Distribution]:
    """The distributions that installed it. `packages_distributions` would take most of a second."""
    if named := list(metadata.distributions(name=package, path=[str(site)])):
        return named
    starts = (f"\n{package}/", f"\n{package}.")
    listed = ((owner, f"\n{owner.read_text('RECORD')}") for owner in metadata.distributions(path=[str(site)]))
    owners = [owner for owner, files in listed if any(start in files for start in starts)]
    return sorted(owners, key=lambda owner: owner.name)


def _is_release(owner: metadata.Distribution) -> bool:
    """From an index or from conda, whose packages name the folder in which they were built."""
    installer = (owner.read_text("INSTALLER") or "").strip()
    return installer == "conda" or bool(installer and not owner.read_text("direct_url.json"))


def _files(place: Path) -> Iterator[Path]:
    yield from filter(Path.is_file, (place, *place.parents))  # itself, or the archive that it is in
    for folder, folders, names in os.walk(place):
        folders[:] = sorted(name for name in folders if name[0] != "." and name != "__pycache__")
        yield from (Path(folder, name) for name in sorted(names) if name[0] != ".")


def _small_source(places: list[Path]) -> list[Path]:
    """Their Python files, or none if that is too much to parse."""
    files, size = [], 0
    for file in (file for place in places for file in _files(place) if file.suffix == ".py"):
        files.append(file)
        if (size := size + file.stat().st_size) > _MOST_PARSED:
            return []
    return files


def _digest(files: list[Path], survey: _Survey) -> str:
    survey.states.update({path: state_of(path) for file in files for path in (file, file.parent)})
    return digest(repr([(file.name, digest_of_file(file)) for file in files if file.exists()]))[:8]
