"""A batch job of dask workers: its script for each scheduler, and how it is submitted.

Dask-jobqueue writes the script. What is added here is what a scheduler needs beyond that, a log that needs no
shared folder, and a way for the workers' key that other users cannot read.
"""

import math
import os
import re
import shlex
import shutil
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

from gpexp.pipeline.config import walltime
from gpexp.pipeline.config.dask_settings import LOOPBACK, DaskSettings
from gpexp.pipeline.execution.growth import Request

SECRET = "DASK_INTERNAL_INHERIT_CONFIG"
# Their `qstat` shows a job's variables to every user, so the key goes through a private file instead.
SHOW_VARIABLES = ("pbs", "sge")
_LOGS = Path("results/logs/dask")


def new_job(settings: DaskSettings, address: str, name: str, secret: str | Path, request: Request) -> Any:
    """The secret is the workers' dask config, or for SHOW_VARIABLES the file that holds it."""
    assert settings.jobqueue
    queue, system = settings.jobqueue, settings.jobqueue["system"]
    _LOGS.mkdir(parents=True, exist_ok=True)
    prologue = [
        f"cd {shlex.quote(os.getcwd())} 2>/dev/null && exec >>{_LOGS}/{name}.log 2>&1 ||"
        f' exec >>"$(mktemp "${{TMPDIR:-/tmp}}/{name}.XXXXXX")" 2>&1',
        *queue.get("prologue", ()),
        "export PYTHONSAFEPATH=1",
    ]
    if isinstance(secret, Path):
        prologue.append(f'export {SECRET}="$(cat {shlex.quote(str(secret))})"')
    job = getattr(import_module(f"dask_jobqueue.{system}"), f"{system.upper()}Job")(
        address,
        name=name,
        cores=queue["cores"],
        processes=queue["cores"],
        walltime=walltime.text(system, request.walltime),
        memory=request.memory,
        **{key: queue.get(key) for key in ("queue", "interface")},
        **{"project" if system in ("sge", "lsf") else "account": queue.get("account")},
        **({"lsf_units": "mb"} if system == "lsf" else {}),
        job_name="gpexp",
        job_extra_directives=_directives(queue, request.memory),
        # Grid Engine holds a job whose node lacks that folder. LSF's limit is given with its unit instead.
        job_directives_skip=["-cwd", "#BSUB -M"],
        job_script_prologue=prologue,
        python=shlex.quote(queue.get("python", sys.executable)),
        protocol="tls://",
        worker_extra_args=["--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"],
        death_timeout=round(settings.timeout),
    )
    environment = dict(os.environ) | ({} if isinstance(secret, Path) else {SECRET: secret})

    async def submit(script: str) -> str:
        command = shlex.split(job.submit_command)
        if not shutil.which(command[0]):
            raise RuntimeError(f"there is no {command[0]} on the PATH of this machine")
        if system == "slurm":
            command += _export(queue)
        if system != "lsf":
            return await job._call([*command, script], env=environment)
        with open(script) as file:  # bsub reads directives only from its input
            return await job._call(command, env=environment, stdin=file)

    job._submit_job = submit  # dask-jobqueue's own passes no variables, and discards the errors of bsub
    return job


def words_of(refusal: Exception) -> str:
    """What the scheduler printed, from dask-jobqueue's error."""
    return " ".join(str(refusal).rpartition("stdout:")[2].replace("stderr:", "").split())


def _directives(queue: dict[str, Any], memory: int) -> list[str]:
    """The user's come last, and take the place of ours."""
    theirs = list(queue.get("directives", ()))
    ours = {"-o ": "-o /dev/null"}  # a job fails if its node lacks the folder of its log
    if queue["system"] in ("pbs", "sge"):
        ours["-S "] = "-S /bin/bash"  # they may ignore the script's first line
    if queue["system"] == "pbs":
        ours["-j "] = "-j oe"
    if queue["system"] == "sge":
        ours["mem"] = f"-l mem_free={math.ceil(memory / queue['cores'] / 2**20)}M"
        if queue["cores"] > 1:
            ours["-pe "] = f"-pe smp {queue['cores']}"
    if queue["system"] == "lsf":  # the first is only a limit; the second reserves the memory
        megabytes = math.ceil(memory / 2**20)
        ours |= {"-M ": f"-M {megabytes}MB", "rusage[": f'-R "rusage[mem={megabytes}MB]"'}
    return [line for sign, line in ours.items() if not any(sign in other for other in theirs)] + theirs


def _export(queue: dict[str, Any]) -> list[str]:
    """Slurm passes on every variable, unless the user or the site has said otherwise."""
    named = re.findall(r"--export[= ](\S+)", " ".join(queue.get("directives", ())))
    chosen = os.environ.get("SBATCH_EXPORT") or (named or ["ALL"])[-1]
    if chosen.upper().startswith("ALL"):
        return []
    return [f"--export={SECRET}" if chosen.upper() in ("NONE", "NIL") else f"--export={chosen},{SECRET}"]
