"""The config's `dask` section, and the settings of the workers that a run starts."""

from pathlib import Path
from typing import Any, NamedTuple

from gpexp.pipeline.config import directives
from gpexp.pipeline.execution.environment import FOR_WORKERS
from gpexp.studies.common.keys import Schema, list_of, mapping, one_of, text, whole

LOOPBACK = "127.0.0.1"
WORKER_SETTINGS: dict[str, Any] = {
    # The statistical profiler samples every thread a hundred times a second, and nobody reads it here.
    "distributed.worker.profile.enabled": False,
    "distributed.admin.system-monitor.gil.enabled": False,
    # Status pages ask for no key, and a site's dask config may add routes that act on the cluster.
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
    # A task's memory cannot be spilled, so a worker that paused would never go on.
    "distributed.worker.memory.pause": False,
    # A site may set these for clusters that people leave running, or that stand behind its gateway.
    "distributed.scheduler.idle-timeout": None,
    "distributed.scheduler.no-workers-timeout": None,
    "distributed.scheduler.contact-address": None,
    "distributed.worker.lifetime.duration": None,
    "distributed.comm.tls.ciphers": None,  # they may all be for another kind of key
    **{f"distributed.nanny.pre-spawn-environ.{name}": value for name, value in FOR_WORKERS.items()},
}

_SECONDS: Schema = {"description": "a number of seconds, at least 1", "type": "number", "minimum": 1}
_FILE = text("the path of a file", minLength=1)
_WORD = text("one word of letters, digits and the signs _ . @ , -", r"[\w.@,-]+")
_LINES = list_of(text("a line of the job script"))
_JOBQUEUE = mapping(
    {
        "system": one_of(("slurm", "pbs", "sge", "lsf"), default="slurm"),
        "interface": _WORD,
        "jobs": whole(1, 1000),
        "cores": whole(1, 1000),
        "memory": text("an amount such as 16GB", "[0-9.]+ ?[MGT]i?B"),
        "walltime": text("a time such as 02:00:00", "([0-9]+-)?[0-9]+(:[0-9]+){0,3}"),
        "queue": _WORD,
        "account": _WORD,
        "python": _FILE,
        "prologue": _LINES,
        "directives": _LINES,
        "doublings": whole(0, 10),
        "wait": _SECONDS | {"default": 3600},
    },
    required=("interface", "jobs", "cores", "memory", "walltime"),
)
DASK = mapping(
    {
        "scheduler": text(
            "local, or the address of a running scheduler, such as tcp://127.0.0.1:8786",
            r"local|((tcp|tls)://)?[^\s/]+:[0-9]{1,5}",
            default="local",
        ),
        "timeout": _SECONDS | {"default": 60},
        "scheduler_file": _FILE,
        "tls": mapping(
            dict.fromkeys(("ca_file", "cert", "key"), _FILE),
            required=("ca_file", "cert"),
            description="a mapping with ca_file, cert and key",
        ),
        "jobqueue": _JOBQUEUE,
    },
    default={},
)


class DaskSettings(NamedTuple):
    scheduler: str
    timeout: float
    scheduler_file: str | None = None
    tls: dict[str, str] | None = None
    jobqueue: dict[str, Any] | None = None

    @property
    def is_local(self) -> bool:
        return self.scheduler == "local" and not (self.scheduler_file or self.jobqueue)

    def checked(self) -> "DaskSettings":
        if sum(map(bool, (self.scheduler != "local", self.scheduler_file, self.jobqueue))) > 1:
            raise ValueError("dask takes only one of scheduler, scheduler_file and jobqueue")
        if self.tls and (self.is_local or self.jobqueue):
            raise ValueError("dask.tls is for a running scheduler; a jobqueue cluster makes its own keys")
        if self.tls and not (self.scheduler_file or self.scheduler.startswith("tls://")):
            raise ValueError("with dask.tls, dask.scheduler must start with tls://")
        for key, path in (self.tls or {}).items():
            if not Path(path).is_file():
                raise ValueError(f"dask.tls.{key}: there is no file {path}")
        if self.jobqueue:
            directives.check(self.jobqueue)
        return self
