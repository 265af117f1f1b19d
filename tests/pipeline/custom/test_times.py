"""What counts in an own function's time. Each spends a known processor time, so load has no say."""

import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from gpexp.pipeline.execution.compute import tasks_of

SECONDS = 0.1
HEAD = f"""
import multiprocessing, subprocess, sys, time
from concurrent.futures import ThreadPoolExecutor
from functools import cache

SPIN = "import time\\nstart = time.thread_time()\\nwhile time.thread_time() < start + {SECONDS}: pass"

def spin():
    exec(SPIN, {{}})

@cache
def pool():
    return multiprocessing.get_context("fork").Pool(1)

@cache
def compiled(size):
    spin(), spin(), spin()
"""
ESTIMATOR = "def f(cov, *rest):\n    if len(cov) > 9:\n        %s\n    return -1\n"


@pytest.mark.filterwarnings("ignore:.*fork:DeprecationWarning")
@pytest.mark.parametrize(
    "work",
    [
        "ThreadPoolExecutor().submit(spin).result()",
        "subprocess.run([sys.executable, '-SI', '-c', SPIN])",
        "pool().apply(spin); sys.own_pool = pool()",
        "compiled(len(cov)); spin()",
    ],
    ids=["thread", "child", "pool", "first call"],
)
@pytest.mark.slow
def test_threads_and_children_count_and_a_first_calls_work_does_not(project, work):
    project.write({"m.py": HEAD + ESTIMATOR % work})
    try:
        times = project.estimates().cpu_seconds
    finally:
        if pool := vars(sys).pop("own_pool", None):
            pool.terminate()
    assert ((times > 0.7 * SECONDS) & (times < 2 * SECONDS)).all()


def test_compiling_with_numba_does_not_count(project):
    code = "import numba\ntrace = numba.njit(lambda matrix: matrix[0, 0])\n" + ESTIMATOR % "trace(cov)"
    project.write({"m.py": code})
    assert project.estimates().cpu_seconds.max() < 0.02


def test_other_tasks_of_a_worker_and_its_main_thread_do_not_count(project):
    project.write({"m.py": "import time\n" + ESTIMATOR % "time.sleep(0.1)"})
    study = "problem: identity, dimension: 12, estimator: [x, monte_carlo], samples: 1e6, trials: 2"
    cells = project.load(f"custom: {{estimators: {{x: m.py:f}}}}\northant: {{a: {{{study}}}}}")[0].cells
    (own, _), (other, _) = (tasks_of(cell, 1) for cell in cells)
    done = threading.Event()

    def busy():
        while not done.is_set():
            other(range(1))
            time.sleep(0.01)

    with ThreadPoolExecutor(2) as threads:
        threads.submit(busy)
        share = threads.submit(own, range(2))
        while not share.done():
            pass
        done.set()
    assert share.result().variables["cpu_seconds"].values.max() < 0.02
