"""What the Snakefile needs for one run: the checked config, its plan, and the dispatcher's lifetime."""

import json
import os
import subprocess
import sys
import tempfile
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any

from gpexp.pipeline.config import loading
from gpexp.pipeline.execution import workspace
from gpexp.pipeline.execution.job import DISPATCHER
from gpexp.pipeline.planning.cells import CELLS, pattern
from gpexp.pipeline.planning.plan import Plan
from gpexp.studies.kind import Kind

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")
# A local job only waits for the dispatcher, whatever the size of its cell.
_LOCAL = {"threads": 1, "mem_mb": 0, "runtime": 0, "group": None}


class Run:
    def __init__(self, settings: loading.Config, workflow: Any) -> None:
        self.settings, self.workflow = settings, workflow
        self.plan = Plan(settings.studies)
        self._dispatcher: subprocess.Popen[bytes] | None = None

    @classmethod
    def of(cls, workflow: Any) -> "Run":
        """A user's config replaces the default one; Snakemake's own loading would merge the two."""
        files = [Path(file) for file in workflow.overwrite_configfiles] or [loading.default_file()]
        try:
            run = cls(loading.load(files, workflow.config_settings.config), workflow)
            if workflow.is_main_process:
                run._prepare()
        except (OSError, ValueError) as error:
            raise SystemExit(f"gpexp: {error}") from None
        os.environ.pop(DISPATCHER, None)  # a batch job inherits it, and cannot reach it
        # Not a parameter of the rules, or Snakemake would rerun everything after a reinstall.
        os.environ["GPEXP_PYTHON"] = sys.executable
        return run

    def _prepare(self) -> None:
        if workspace.lock() is not None:
            workspace.clear_leftovers()
        workspace.restore_kept()
        self.plan.write_recipes()
        for path in workspace.discard_truncated(self.settings.studies):
            print(f"gpexp: {path} was cut short, and has been removed", file=sys.stderr)

    def need(self, kind: Kind, name: str) -> Callable[..., Any]:
        """One of a cell's demands on a batch system, as the function that a rule takes."""

        def demand(wildcards: Any, attempt: int = 1) -> Any:
            if self.workflow.is_main_process and self.workflow.local_exec:
                return _LOCAL[name]
            path = CELLS / f"{pattern(kind).format(**wildcards)}.nc"
            return getattr(import_module("gpexp.pipeline.planning.resources").demands(path, attempt), name)

        return demand

    def claim_studies(self, wildcards: Any) -> list[str]:
        return self.plan.claim_studies(self.workflow.dag_settings.targets)

    def start(self) -> None:
        """Jobs find the dispatcher in their environment."""
        if self.workflow.non_local_exec and not self.settings.dask.is_local:
            raise SystemExit(
                "gpexp: cells go either to Snakemake's executor or to a dask cluster; choose one"
            )
        socket = Path(tempfile.mkdtemp(prefix="gpexp-")) / "socket"
        os.environ.update(_ONE_THREAD | {DISPATCHER: str(socket)})
        cores, lock = self.workflow.resource_settings.cores or 1, workspace.lock()
        self._dispatcher = subprocess.Popen(
            [
                sys.executable,
                "-m",
                "gpexp.pipeline.execution.dispatcher",
                str(cores),
                json.dumps(self.settings.dask),
            ],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            pass_fds=() if lock is None else (lock,),
            start_new_session=True,  # Ctrl-C is Snakemake's to handle
        )
        assert self._dispatcher.stdout
        if not self._dispatcher.stdout.readline():
            raise SystemExit("gpexp: the dispatcher did not start")

    def stop(self) -> None:
        """The dispatcher ends when its input closes, and so also if this process is killed."""
        if self._dispatcher:
            assert self._dispatcher.stdin
            self._dispatcher.stdin.close()
            self._dispatcher.wait()
        workspace.restore_kept()
