"""A user's Snakefile that includes gpexp's, as far as it bears on the config. It is read, and never run."""

import re
from pathlib import Path

_PLACES = ("Snakefile", "snakefile", "workflow/Snakefile", "workflow/snakefile")  # where Snakemake looks


def found(directory: Path = Path()) -> Path | None:
    files = filter(Path.is_file, map(directory.joinpath, _PLACES))
    return next((file for file in files if re.search(r"(?m)^\s*include:\s*\S*SNAKEFILE", _text(file))), None)


def config_files(snakefile: Path | None) -> list[Path]:
    return [*map(Path, _named(snakefile, "configfile"))]


def keys(snakefile: Path | None) -> set[str]:
    """Those that it and the files that it includes take from the config, and so may stand beside gpexp's."""
    files = [snakefile] if snakefile else []
    for file in files:
        included = ((file.parent / name).resolve() for name in _named(file, "include"))
        files += [each for each in included if each.is_file() and each not in files]
    return {
        key for file in files for key in re.findall(r"""\bconfig(?:\[|\.get\()["']?([\w-]+)""", _text(file))
    }


def _named(snakefile: Path | None, directive: str) -> list[str]:
    return re.findall(rf"""(?m)^\s*{directive}:\s*["'](.+?)["']""", _text(snakefile))


def _text(snakefile: Path | None) -> str:
    return snakefile.read_text(encoding="utf-8", errors="replace") if snakefile else ""
