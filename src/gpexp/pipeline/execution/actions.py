"""The jobs that run beside Snakemake, in the dispatcher's pool of processes."""

import gc
import multiprocessing
import os
import threading
import time
from importlib import import_module

from gpexp.pipeline.execution import outputs

# Each action is the function of its name in that module.
MODULES = {
    "gather": "gpexp.pipeline.execution.gather",
    "summarise": "gpexp.pipeline.execution.summarise",
    "draw": "gpexp.papers.figures.job",
    "tabulate": "gpexp.papers.figures.job",
    "judge_claims": "gpexp.papers.claims.job",
    "train_series": "gpexp.papers.series",
}
OF_RULE = {
    "gather": "gather",
    "summary": "summarise",
    "published_figure": "draw",
    "published_table": "tabulate",
    "claims": "judge_claims",
    "train_series": "train_series",
}


def is_cell(rule: str) -> bool:
    return rule.endswith("_cell")


def perform(action: str, arguments: list[str], written: list[str]) -> float:
    """The processor time that it took. A figure's many small objects are collected once, at its end."""
    start = time.process_time()
    gc.set_threshold(200_000)
    with outputs.staged(written) as names:
        getattr(import_module(MODULES[action]), action)(*(names.get(name, name) for name in arguments))
    gc.collect()
    return time.process_time() - start


def compute(cell: str) -> tuple[float, list[str]]:
    """The processor time that it took, and its warnings."""
    start, notes = time.process_time(), list[str]()
    import_module("gpexp.pipeline.execution.compute").compute_here(cell, "1", report=notes.append)
    return time.process_time() - start, notes


def end_with_parent() -> None:
    """A forked process would otherwise wait for ever once its parent has been killed."""

    def wait() -> None:
        parent = multiprocessing.parent_process()
        assert parent
        parent.join()
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()
