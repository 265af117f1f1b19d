"""One dask cluster for a whole run, whose workers are batch jobs. All its traffic is under TLS."""

import logging
import shlex
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from importlib import import_module
from pathlib import Path
from typing import Any

import dask
from distributed import Security, Status

from gpexp.pipeline.config.dask_settings import LOOPBACK, WORKER_SETTINGS, DaskSettings

_LOGS = "results/logs/dask"


@asynccontextmanager
async def queued_cluster(settings: DaskSettings, scratch: Path) -> AsyncIterator[Any]:
    """The keys last for one run. Workers get theirs in the job script, and so need no shared files."""
    assert settings.jobqueue
    queue = settings.jobqueue
    try:
        cluster_class = getattr(import_module("dask_jobqueue"), f"{queue['system'].upper()}Cluster")
        keys = Security.temporary()
    except ImportError as error:
        raise OSError(f"dask.jobqueue needs gpexp's `cluster` extra: {error}") from None

    class WorkerJob(cluster_class.job_cls):  # type: ignore[name-defined]
        def __init__(self, *arguments: Any, security: Any, **options: Any) -> None:
            super().__init__(*arguments, **options)  # without the paths of keys on this machine

        async def start(self) -> None:
            try:
                await super().start()
            except Exception:
                self.status = Status.closed  # or closing the cluster fails too, and hides the cause
                raise

    tempfile.tempdir = str(scratch)  # job scripts are written there, and only this user may enter it
    (certificate := scratch / "certificate.pem").write_text(keys.tls_ca_file)
    (key := scratch / "key.pem").write_text(keys.tls_worker_key)
    files = {
        f"tls_{role}_{part}": str(path)
        for role in ("client", "scheduler", "worker")
        for part, path in (("cert", certificate), ("key", key))
    }
    tls = {"ca-file": keys.tls_ca_file, "worker": {"cert": keys.tls_worker_cert, "key": keys.tls_worker_key}}
    inherited: dict[str, Any] = {"distributed": {"comm": {"require-encryption": True, "tls": tls}}}
    dask.config.set(WORKER_SETTINGS, config=inherited)
    account = {"project" if queue["system"] in ("sge", "lsf") else "account": queue.get("account")}
    try:
        async with cluster_class(
            job_cls=WorkerJob,
            cores=queue["cores"],
            processes=queue["cores"],
            **{name: queue.get(name) for name in ("memory", "walltime", "queue", "interface")},
            **account,
            job_name="gpexp",
            job_extra_directives=queue.get("directives"),
            job_script_prologue=[
                *queue.get("prologue", ()),
                f"export DASK_INTERNAL_INHERIT_CONFIG={dask.config.serialize(inherited)}",
            ],
            python=shlex.quote(queue.get("python", sys.executable)),
            worker_extra_args=["--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"],
            death_timeout=round(settings.timeout),
            log_directory=_LOGS,
            security=Security(require_encryption=True, tls_ca_file=str(certificate), **files),
            scheduler_options={"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"},
            silence_logs=logging.CRITICAL,
            asynchronous=True,
        ) as cluster:
            cluster.scale(jobs=queue["jobs"])
            await cluster
            yield cluster
    except (FileNotFoundError, RuntimeError, ValueError) as error:
        cause = " ".join(str(error).rpartition("stderr:")[2].split())
        raise OSError(f"could not start workers with {queue['system']}: {cause}") from None
