"""A command's files: the flags that say how to read them, and the report of what was read."""

import os
import re
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Callable, Iterable, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from gpexp.cli.messages import say

_REMEDY = re.compile(r"(--header|--row-names|--sheet) (?=\d|none|yes|no|NAME)")
_FOR_ALL = ("decimal", "by_position", "totals", "numeric", "missing", "missing_value", "not_missing")
_TEXTS: dict[str, Any] = {"action": "append", "default": [], "metavar": "TEXT"}


def _header(text: str) -> int:
    if text != "none" and not text.isdecimal():
        raise ArgumentTypeError(f"give the number of a line, or none, not {text!r}")
    return 0 if text == "none" else int(text)


def _yes_or_no(text: str) -> bool:
    if text not in ("yes", "no"):
        raise ArgumentTypeError(f"give yes or no, not {text!r}")
    return text == "yes"


def _separator(text: str) -> str:
    mark = {"tab": "\t", r"\t": "\t", "space": " "}.get(text, text)
    if len(mark) != 1 or mark in '"\r\n':
        raise ArgumentTypeError(f"give one character, tab or space, not {text!r}")
    return mark


_HINTS: dict[str, tuple[Callable[[str], Any], str, str]] = {
    "separator": (_separator, "MARK", "between columns: one character, tab or space"),
    "header": (_header, "LINE", "the line that names the columns, or none"),
    "row_names": (_yes_or_no, "yes|no", "whether the first column names the rows"),
    "sheet": (str, "NAME", "of a workbook (default: the first), or an array of an .npz file"),
    "encoding": (str, "NAME", "such as cp1251; needless for UTF-8, UTF-16 and Windows-1252"),
}


def add_file_options(parser: ArgumentParser, roles: Sequence[str]) -> Any:
    """`roles` are the words by which a flag can pick out one file. Returns the group, for more flags."""
    group = parser.add_argument_group(
        "reading files",
        "Needed only where a file can be read in two ways. A flag holds for all files, but --separator, "
        f"--header, --row-names, --sheet and --encoding can pick out one of {', '.join(roles)}, as in "
        f"--sheet {roles[-1]}=Sheet2.",
    )
    group.add_argument("--decimal", choices=[".", ","], metavar="MARK", help=". or ,")
    for name, (convert, metavar, text) in _HINTS.items():
        group.add_argument(
            f"--{name.replace('_', '-')}",
            type=partial(_with_role, convert, roles),
            action="append",
            default=[],
            metavar=metavar,
            help=text,
        )
    if "predict" not in roles:
        group.add_argument("--by-position", action="store_true", help="pair files whatever their names")
    group.add_argument(
        "--not-missing", **_TEXTS, help="this is a value, though it looks like a gap: NA, -999"
    )
    return group


def add_data_options(group: Any, policies: Sequence[str], meaning: str) -> None:
    """For rows of measurements."""
    group.add_argument("--missing", choices=policies, help=f"what to do about gaps: {meaning}")
    group.add_argument("--missing-value", **_TEXTS, help="this is a gap too, as -999 may be")
    group.add_argument("--totals", choices=["drop", "keep"], help="for rows that seem to sum up the others")
    group.add_argument("--numeric", **_TEXTS | {"metavar": "COLUMN"}, help="its values are plain numbers")


def _with_role(convert: Callable[[str], Any], roles: Sequence[str], text: str) -> tuple[str, Any]:
    role, equals, rest = text.partition("=")
    return (role, convert(rest)) if equals and role in roles else ("", convert(text))


class Files:
    """Reads each with the flags that hold for it, and says what it found."""

    def __init__(self, options: Namespace, *, several: bool) -> None:
        self._options, self._several = options, several

    def read(self, role: str, reader: Callable[..., Any], path: Path, *arguments: Any, **more: Any) -> Any:
        given = {name: dict(getattr(self._options, name)) for name in _HINTS}
        hints = {name: values.get(role, values.get("")) for name, values in given.items()}
        hints |= {name: getattr(self._options, name) for name in _FOR_ALL if name in self._options}
        try:
            found = reader(path, *arguments, **hints, **more)
        except ValueError as error:
            raise ValueError(self._aimed(role, str(error))) from None
        for text in (found.summary, *found.notes):
            say(f"{path}: {self._aimed(role, text)}")
        return found

    def _aimed(self, role: str, text: str) -> str:
        """So that the flag which a message offers leaves the other files alone."""
        return _REMEDY.sub(rf"\1 {role}=", text) if self._several else text


def check_outputs(options: Namespace, flags: Sequence[str], inputs: Iterable[Path | str | None]) -> None:
    """Before the work is done, and so that none overwrites an input or another. A stream loses nothing."""
    taken = {Path(path): "is one of the inputs" for path in inputs if path}
    for flag in flags:
        if not (path := getattr(options, flag)):
            continue
        if path.is_dir() or not _real(path).parent.is_dir():
            raise ValueError(f"--{flag} {path} must be a file in a directory that exists")
        is_stream = path.exists() and not path.is_file()
        if flag == "plot" and (path.suffix or not is_stream):
            from gpexp.plots.files import FORMATS

            if path.suffix.lower() not in FORMATS:
                raise ValueError(f"--plot must end in {', '.join(FORMATS)}, not {path.name!r}")
        if not is_stream and (clash := next((why for other, why in taken.items() if _same(path, other)), "")):
            raise ValueError(f"--{flag} {path} {clash}")
        taken[path] = f"is also the file of --{flag}"


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))


def _same(path: Path, other: Path) -> bool:
    return _real(path) == _real(other) or (path.exists() and os.path.exists(other) and path.samefile(other))
