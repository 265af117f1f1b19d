"""What the Snakefile needs for one run: the checked config, its plan, and the dispatcher's lifetime."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from gpexp.experiments import config
from gpexp.experiments.job import DISPATCHER, SCHEDULER, TIMEOUT
from gpexp.experiments.plan import Plan

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Run:
    def __init__(self, settings: config.Config, workflow: Any) -> None:
        self.settings, self.workflow = settings, workflow
        self.plan = Plan(settings.studies)
        self._dispatcher: subprocess.Popen[bytes] | None = None

    @classmethod
    def of(cls, workflow: Any) -> "Run":
        """A user's config replaces the default one; Snakemake's own loading would merge the two."""
        files = [Path(file) for file in workflow.overwrite_configfiles] or [config.default_file()]
        try:
            run = cls(config.load(files, workflow.config_settings.config), workflow)
            run.plan.write_recipes()
        except (OSError, ValueError) as error:
            raise SystemExit(f"gpexp: {error}") from None
        # Not a parameter of the rules, or Snakemake would rerun everything after a reinstall.
        os.environ["GPEXP_PYTHON"] = sys.executable
        return run

    def start(self) -> None:
        """Jobs find the dispatcher, and failing that the scheduler, in their environment."""
        socket = Path(tempfile.mkdtemp(prefix="gpexp-")) / "socket"
        os.environ.update(_ONE_THREAD)
        os.environ.update(
            {DISPATCHER: str(socket), SCHEDULER: self.settings.scheduler, TIMEOUT: str(self.settings.timeout)}
        )
        workers = self.workflow.resource_settings.cores or 1
        self._dispatcher = subprocess.Popen(
            [sys.executable, "-m", "gpexp.experiments.dispatcher", str(workers)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is Snakemake's to handle
        )
        assert self._dispatcher.stdout
        if not self._dispatcher.stdout.readline():
            raise SystemExit("gpexp: the dispatcher did not start")

    def stop(self) -> None:
        """The dispatcher ends when its input closes, and so also if this process is killed."""
        if self._dispatcher:
            self._dispatcher.communicate()
