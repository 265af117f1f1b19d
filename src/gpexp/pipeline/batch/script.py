"""The script of a batch job of dask workers.

Dask-jobqueue writes it. What is added here is what a scheduler needs beyond that, a log that needs no shared
folder, and a way for the workers' key that other users cannot read.
"""

import math
import os
import re
import shlex
import sys
from importlib import import_module
from pathlib import Path
from typing import Any

import dask

from gpexp.pipeline.batch.growth import Request
from gpexp.pipeline.config import walltime
from gpexp.pipeline.config.dask_settings import LOOPBACK, DaskSettings
from gpexp.pipeline.config.directives import stated

SECRET = "DASK_INTERNAL_INHERIT_CONFIG"
# Their `qstat` shows a job's variables to every user, so the key goes through a private file instead.
SHOW_VARIABLES = ("pbs", "sge")
LOGS = Path("results/logs/dask")
# The keys of a user's jobqueue.yaml that would overrule the config's size, or need a folder on the node.
_OVERRULING = ("resource-spec", "job-cpu", "job-mem", "ncpus", "mem", "log-directory")
# Grid Engine holds a job whose node lacks the working directory. PBS's and LSF's sizes are written here.
_SKIPPED = {"slurm": [], "pbs": ["select="], "sge": ["-cwd"], "lsf": ["#BSUB -M"]}
# Dask-jobqueue's lines for what `directives` may state instead.
_LINES = {
    "cores": ["--cpus-per-task=", "#BSUB -n"],
    "walltime": ["#SBATCH -t", "walltime=", "h_rt=", "#BSUB -W"],
    "memory": ["--mem="],
    "tasks": ["#SBATCH -n"],
}


def written(settings: DaskSettings, address: str, name: str, secret: str | Path, request: Request) -> str:
    """The secret is the workers' dask config, or for SHOW_VARIABLES the file that holds it."""
    assert settings.jobqueue
    queue, system = settings.jobqueue, settings.jobqueue["system"]
    job_type = getattr(import_module(f"dask_jobqueue.{system}"), f"{system.upper()}Job")
    LOGS.mkdir(parents=True, exist_ok=True)
    prologue = [
        f"cd {shlex.quote(os.getcwd())} 2>/dev/null && exec >>{LOGS}/{name}.log 2>&1 ||"
        f' exec >>"$(mktemp "${{TMPDIR:-/tmp}}/{name}.XXXXXX")" 2>&1',
        *queue.get("prologue", ()),
        "export PYTHONSAFEPATH=1",
    ]
    if isinstance(secret, Path):
        prologue.append(f'export {SECRET}="$(cat {shlex.quote(str(secret))})"')
    unwanted = dask.config.get(f"jobqueue.{system}.job-directives-skip", None) or []
    replaced = [line for thing in stated(queue) for line in _LINES.get(thing, ())]
    with dask.config.set({f"jobqueue.{system}.{key}": None for key in _OVERRULING}):
        return job_type(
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
            job_extra_directives=_directives(queue, request.memory, unwanted),
            job_directives_skip=[*_SKIPPED[system], *replaced, *unwanted],
            job_script_prologue=prologue,
            python=shlex.quote(queue.get("python", sys.executable)),
            protocol="tls://",
            worker_extra_args=["--no-dashboard", "--dashboard-address", f"{LOOPBACK}:0"],
            death_timeout=round(settings.timeout),
        ).job_script()


def _directives(queue: dict[str, Any], memory: int, unwanted: list[str]) -> list[str]:
    """Ours, for what the user's leave open, and then theirs."""
    system, cores, said, megabytes = queue["system"], queue["cores"], stated(queue), math.ceil(memory / 2**20)
    theirs = " ".join(lines := queue.get("directives", []))
    wanted = {"-o /dev/null": "output" not in said}  # a job fails if its node lacks the folder of its log
    if system == "slurm":  # a job that is ousted is replaced
        wanted["--no-requeue"] = "requeue" not in theirs
    if system in ("pbs", "sge"):  # they may ignore the script's first line
        wanted["-S /bin/bash"] = "-S " not in theirs
    if system == "pbs":  # it takes either one `select`, or the older separate resources
        size = [f"ncpus={cores}"] * ("cores" not in said) + [f"mem={megabytes}MB"] * ("memory" not in said)
        chunk = ":".join(["select=1", *size])
        lines = [line.replace("select=1", chunk) for line in lines]
        wanted["-j oe"] = "-j " not in theirs
        wanted[f"-l {size[0] if len(size) == 1 else chunk}"] = bool(size) and "select=1" not in theirs
    if system == "sge":
        wanted[f"-l mem_free={math.ceil(megabytes / cores)}M"] = "memory" not in said
        wanted[f"-pe smp {cores}"] = cores > 1 and "cores" not in said
    if system == "lsf":  # the first is only a limit; the second reserves the memory
        wanted |= dict.fromkeys(
            (f"-M {megabytes}MB", f'-R "rusage[mem={megabytes}MB]"'), "memory" not in said
        )
    return [line for line in wanted if wanted[line] and not any(part in line for part in unwanted)] + lines


def export(queue: dict[str, Any]) -> list[str]:
    """Slurm passes on every variable, unless the user or the site has said otherwise."""
    named = re.findall(r"--export[= ](\S+)", " ".join(queue.get("directives", ())))
    chosen = os.environ.get("SBATCH_EXPORT") or (named or ["ALL"])[-1]
    if queue["system"] != "slurm" or chosen.upper().startswith("ALL"):
        return []
    return [f"--export={SECRET}" if chosen.upper() in ("NONE", "NIL") else f"--export={chosen},{SECRET}"]
