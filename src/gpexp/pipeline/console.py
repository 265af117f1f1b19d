"""The few lines that `gpexp run` shows, while Snakemake's own output goes to a log."""

import os
import re
import shutil
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from gpexp.io.atomic import replacing
from gpexp.pipeline.engine import Job
from gpexp.pipeline.execution.actions import is_cell
from gpexp.pipeline.execution.job import CAUSE, causes_in
from gpexp.pipeline.planning.cells import Study
from gpexp.words import counted, duration, listed

LOG = Path("results/logs/snakemake.log")
_MOST_CAUSES, _MOST_WARNINGS, _MOST_STUDIES, _MOST_NAMED, _MOST_LINES, _MOST_FILES = 2, 2, 12, 4, 3, 4


class Console:
    """It takes over this process's standard output and error, unless it is `verbose`.

    What they get is held back until jobs start, so a dry run or a refused one leaves the last log alone.
    """

    def __init__(self, readings: Mapping[str, bool], *, verbose: bool) -> None:
        self._readings, self._logs = readings, list[str]()
        self._verbose, self._start, self._has_log = verbose, time.monotonic(), False
        self.out, self.err = (open(os.dup(fd), "w", errors="backslashreplace") for fd in (1, 2))  # noqa: SIM115
        self._held = {} if verbose else {fd: tempfile.TemporaryFile() for fd in (1, 2)}  # noqa: SIM115
        for descriptor, file in self._held.items():
            _redirect(descriptor, file.fileno())

    @property
    def log(self) -> str | None:
        return str(LOG.absolute()) if self._has_log else None

    def say(self, *lines: str) -> None:
        with suppress(OSError):  # a closed pipe or terminal is no reason to stop
            print(*lines, sep="\n", file=self.out, flush=True)

    def complain(self, *lines: str) -> None:
        with suppress(OSError):
            print(*lines, sep="\n", file=self.err, flush=True)

    def list_files(self) -> None:
        """What was read from each of the user's files, once. If not all fit, those with notes go first."""
        lines = list(self._readings)
        if len(lines) > _MOST_FILES and not self._verbose:
            shown = sorted(lines, key=lambda line: not self._readings[line])[: _MOST_FILES - 1]
            lines = [
                *shown,
                f"and {len(lines) - len(shown):,} more files; --dry-run --verbose lists them all",
            ]
        if lines:
            self.complain(*(f"gpexp: {line}" for line in lines))
        self._readings = {}

    def close(self) -> None:
        _redirect(1, self.out.fileno())
        _redirect(2, self.err.fileno())

    def pass_on(self) -> None:
        """What was held back, where that is what the user asked for, as with --dag or --summary."""
        for file, screen in zip(self._held.values(), (self.out, self.err), strict=False):
            file.seek(0)
            shutil.copyfileobj(file, screen.buffer)
            screen.flush()

    def begin(
        self, jobs: Sequence[Job], own: Sequence[str], studies: Sequence[Study], *, quietly: bool
    ) -> None:
        due = {job.outputs[0] for job in jobs if job.is_due}
        used = due | {cell.path for study in studies if study.path in due for cell in study.cells}
        self._logs = [job.log for job in jobs if job.outputs[0] in used]  # a reused cell's doubts still hold
        if self._held:
            with replacing(LOG) as empty:
                empty.touch()
            with LOG.open("ab") as log:
                for descriptor, file in self._held.items():
                    _redirect(descriptor, log.fileno())
                    file.seek(0)
                    shutil.copyfileobj(file, log)
            self._has_log = True
        if not quietly:
            self.list_files()
            self.say(*_plan(jobs, studies, "Computing", "Making"), *_own(own, "Running"))

    def preview(self, jobs: Sequence[Job], own: Sequence[str], studies: Sequence[Study]) -> None:
        due = {job.outputs[0] for job in jobs if job.is_due}
        rows = [
            f"  {study.section}.{study.name}: {sum(cell.path in due for cell in study.asked):,} of "
            f"{counted(len(study.asked), 'cell')}"
            for study in studies
            if study.path in due
        ]
        cells, *files = _plan(jobs, studies, "Would compute", "Would make")
        self.list_files()
        self.say(
            cells,
            *_first(rows, _MOST_STUDIES, "  "),
            *files,
            *_own(own, "Would run"),
            "This was a dry run; results/ is as it was.",
        )

    def succeed(self, where: str, *, has_worked: bool) -> None:
        self._warn()
        opening = (
            f"Done in {duration(time.monotonic() - self._start)}" if has_worked else "Nothing to be done"
        )
        self.say(f"{opening}. {where}")

    def fail(self, started: Sequence[Job], errors: Sequence[str]) -> None:
        """With the causes that the jobs give; or, failing those, Snakemake's first error."""
        causes: dict[str, list[str]] = {}
        for job in started:
            for cause in causes_in(job.log):
                causes.setdefault(cause, []).append(os.path.abspath(job.log))
        lines = []
        for cause, (log, *others) in list(causes.items())[:_MOST_CAUSES]:
            more = f" (and {counted(len(others), 'more job')})" * bool(others)
            lines += [*cause.splitlines()[:_MOST_LINES], f"  traceback: {log}{more}"]
        if len(causes) > _MOST_CAUSES:
            lines.append(f"gpexp: and {counted(len(causes) - _MOST_CAUSES, 'other cause')}")
        if not causes and not self._verbose:
            lines = self._own_error(errors)
        if started or self._has_log:
            log = f" The whole log is {LOG.absolute()}" * self._has_log
            lines.append(f"The run failed. What it finished is kept.{log}")
        if lines:
            self.complain(*lines)

    def _own_error(self, errors: Sequence[str]) -> list[str]:
        """Also a job's cause, if its log could not be written; or a refused option, which is only printed."""
        self._held[2].seek(0)
        printed = (
            _text(LOG) if self._has_log else self._held[2].read().decode(errors="replace")
        ).splitlines()
        text = errors[0] if errors else "".join(printed[-1:]).rpartition("error: ")[2]
        text = re.sub(r"\A\w+(Exception|Error):\n", "", text)
        if text.startswith("Traceback"):
            text = text.splitlines()[-1]
        text = next((line for line in printed if line.startswith(CAUSE)), CAUSE + text)
        # Of an error in one of the workflow's functions, only the error itself is of use.
        if inner := re.search(r"^Error:\n\s+\w+: (.*)", text, re.MULTILINE):
            return [CAUSE + inner[1]]
        rules = re.findall(r"^Error in rule (\w+)", "\n".join(errors), re.MULTILINE)
        lines = _first([line for line in text.splitlines() if line.strip()], 2 * _MOST_LINES, "  ")
        return lines + [f"  in the rule {rule}" for rule in rules[:1]]

    def _warn(self) -> None:
        logs: dict[str, str] = {}
        for log in self._logs:
            logs |= dict.fromkeys(re.findall("^warning: .*", _text(log), re.MULTILINE), log)
        lines = [f"gpexp: {warning} (see {os.path.abspath(log)})" for warning, log in logs.items()]
        if lines:
            self.complain(*_first(lines, _MOST_WARNINGS, "gpexp: warning: "))


def _plan(jobs: Sequence[Job], grids: Sequence[Study], computing: str, making: str) -> list[str]:
    cells = {job.outputs[0]: job.is_due for job in jobs if is_cell(job.rule)}
    due = sum(cells.values())
    reused = f"{counted(len(cells) - due, 'is', 'are')} reused"
    unforced = {job.outputs[0] for job in jobs if job.is_due and not job.is_forced}
    if continued := {c.path for grid in grids for c in grid.asked if c.path in unforced and c.beginning()}:
        reused += f", and {counted(len(continued), 'goes', 'go')} on from stored draws or trials"
    lines = [f"{computing} {due:,} of {counted(len(cells), 'cell')}; {reused}."]
    outputs = [Path(path) for job in jobs if job.is_due and not is_cell(job.rule) for path in job.outputs]
    studies, figures, tables = (
        [p.stem for p in outputs if p.suffix == end] for end in (".nc", ".png", ".csv")
    )
    names = f" ({', '.join(sorted(studies))})" * (len(studies) <= _MOST_NAMED)
    parts = [
        counted(len(found), noun) + detail
        for found, noun, detail in (
            (studies, "study file", names),
            (figures, "figure", ""),
            (tables, "table", ""),
        )
        if found
    ]
    if parts:
        lines.append(f"{making} {' and '.join(filter(None, (', '.join(parts[:-1]), parts[-1])))}.")
    return lines


def _own(rules: Sequence[str], running: str) -> list[str]:
    return [
        f"{running} {counted(len(rules), 'job')} of your own ({listed([*dict.fromkeys(rules)])})."
    ] * bool(rules)


def _first(lines: list[str], most: int, indent: str) -> list[str]:
    return lines if len(lines) <= most + 1 else [*lines[:most], f"{indent}and {len(lines) - most:,} more"]


def _text(log: str | Path) -> str:
    with suppress(OSError):
        return Path(log).read_text(encoding="utf-8", errors="replace")
    return ""


def _redirect(descriptor: int, to: int) -> None:
    sys.stdout.flush()
    sys.stderr.flush()
    os.dup2(to, descriptor)
