"""A user's Snakefile that includes gpexp's, as far as it bears on the config. It is read, and never run."""

import re
from pathlib import Path

_PLACES = ("Snakefile", "snakefile", "workflow/Snakefile", "workflow/snakefile")  # where Snakemake looks


def found(directory: Path = Path()) -> Path | None:
    files = filter(Path.is_file, map(directory.joinpath, _PLACES))
    return next((file for file in files if re.search(r"(?m)^\s*include:\s*\S*SNAKEFILE", _text(file))), None)


def config_files(snakefile: Path | None) -> list[Path]:
    return [*map(Path, re.findall(r"""(?m)^configfile:\s*["'](.+?)["']""", _text(snakefile)))]


def keys(snakefile: Path | None) -> set[str]:
    """Those that its rules take from the config, which may so stand beside gpexp's sections."""
    return {*re.findall(r"""\bconfig(?:\[|\.get\()["']?([\w-]+)""", _text(snakefile))}


def _text(snakefile: Path | None) -> str:
    return snakefile.read_text(encoding="utf-8", errors="replace") if snakefile else ""
