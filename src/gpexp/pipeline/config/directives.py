"""What the `directives` of `dask.jobqueue` say about a job's size, which must agree with its other keys."""

import re
from contextlib import suppress
from typing import Any

from gpexp.pipeline.config import walltime

# How each system's options state a thing. The group is the amount.
_FORMS = {
    "slurm": {
        "cores": r"(?:-c\s*|--cpus-per-task[=\s]+)(\d+)",
        "walltime": r"(?:-t\s*|--time[=\s]+)(\S+)",
        "memory": r"--mem(?:-per-[cg]pu)?[=\s]+(\S+)",
        "nodes": r"(?:-N\s*|--nodes[=\s]+)(\d+)",
        "tasks": r"(?:-n\s*|--ntasks(?:-per-node)?[=\s]+)(\d+)",
        "name": r"(?:-J\s*|--job-name[=\s]+)(\S+)",
        "output": r"(?:-o\s*|--output[=\s]+)(\S+)",
    },
    "pbs": {
        "cores": r"(?:ncpus|ppn)=(\d+)",
        "walltime": r"walltime=([\d:]+)",
        "memory": r"p?mem=(\w+)",
        "nodes": r"(?:select|nodes)=(\d+)",
        "output": r"-o\s+(\S+)",
    },
    "sge": {
        "cores": r"-pe\s+\S+\s+(\d+)",
        "walltime": r"h_rt=([\d:]+)",
        "memory": r"(?:\w*mem\w*|h_rss|h_data|virtual_free|ram\w*)=(\d\S*)",
        "output": r"-o\s+(\S+)",
    },
    "lsf": {
        "cores": r"-n\s+(\d+)",
        "walltime": r"-W\s+(\S+)",
        "memory": r"(?:-M\s+|rusage\[[^]]*?mem=)(\w+)",
        "output": r"-oo?\s+(\S+)",
    },
}


def stated(queue: dict[str, Any]) -> dict[str, str]:
    """The last amount that they give for each thing."""
    text, forms = "\n".join(queue.get("directives", ())), _FORMS[queue["system"]]
    found = {name: re.findall(rf"(?<![\w.-]){form}", text) for name, form in forms.items()}
    return {name: amounts[-1].strip("\"'") for name, amounts in found.items() if amounts}


def check(queue: dict[str, Any]) -> None:
    said, system = stated(queue), queue["system"]
    for name in ("nodes", "tasks"):
        if int(said.get(name, 1)) != 1:
            raise ValueError(
                f"dask.jobqueue.directives asks for {said[name]} {name}, and a job would use one; "
                f"set jobs and cores instead"
            )
    for name in ("cores", "walltime"):
        if name in said and not _agree(system, name, said[name], queue[name]):
            raise ValueError(
                f"dask.jobqueue has {name} {queue[name]}, and its directives say {said[name]}; "
                f"give it only as {name}"
            )


def _agree(system: str, name: str, *amounts: Any) -> bool:
    with suppress(ValueError):
        return (
            len({int(each) if name == "cores" else walltime.seconds(system, each) for each in amounts}) == 1
        )
    return False
