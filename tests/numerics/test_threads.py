import os
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import joblib
import numpy as np
import pytest
from distributed import Client
from threadpoolctl import threadpool_info, threadpool_limits

import gpexp
from gpexp.numerics.threads import in_threads, using

ROOT = np.random.default_rng(0).normal(0.3, size=(40, 80))
COV = ROOT @ ROOT.T / 80


def blas_threads():
    return {each["num_threads"] for each in threadpool_info() if each["user_api"] == "blas"}


def threads_used(workers):
    def own(_):
        time.sleep(0.01)
        return threading.get_ident()

    with using(workers):
        return len(set(in_threads(own, range(20))))


@pytest.mark.parametrize(
    "options",
    [{}, {"rtol": 3e-3}, {"gradient": True}, {"df": 5, "samples": 2**14}, {"complement": True, "mean": 4}],
    ids=str,
)
def test_the_numbers_are_the_same_for_any_count(options):
    first, *others = (gpexp.orthant_probability(COV, seed=1, workers=n, **options) for n in (1, 2, 7, -1))
    for other in others:
        assert (other.log_probability, other.standard_error) == (first.log_probability, first.standard_error)
        assert first.gradient is None or np.array_equal(other.gradient.cov, first.gradient.cov)


@pytest.mark.parametrize("workers", [0, -2, 1.5, "2", True])
def test_a_bad_count_is_named(workers):
    with pytest.raises((TypeError, ValueError), match="workers"):
        gpexp.orthant_probability(COV, workers=workers)


def test_blas_has_one_thread_inside_and_gets_its_own_back():
    def call(workers):
        with using(workers):
            return set().union(*in_threads(lambda _: blas_threads(), range(3)))

    with threadpool_limits(2):
        before = blas_threads()
        assert call(1) == call(2) == {1}
        assert blas_threads() == before
        with ThreadPoolExecutor(3) as pool:
            list(pool.map(call, [1, 2, 2, 1, 2]))
        assert blas_threads() == before


def test_no_more_threads_than_cores():
    assert min(2, joblib.cpu_count()) <= threads_used(64) <= joblib.cpu_count()


def test_an_error_in_a_thread_reaches_the_caller():
    with using(2), pytest.raises(ZeroDivisionError):
        list(in_threads(lambda x: 1 / x, [2, 1, 0, 3]))


@pytest.mark.slow
def test_all_cores_means_one_in_a_dask_task():
    with Client(processes=False, n_workers=1, threads_per_worker=2, dashboard_address=None) as client:
        assert client.submit(threads_used, -1).result() == 1


@pytest.mark.slow
def test_only_the_run_that_compiles_says_so(tmp_path):
    code = "import gpexp, numpy; gpexp.orthant_probability(numpy.eye(9) + 1, method='smc')"
    place = os.environ | {"NUMBA_CACHE_DIR": str(tmp_path)}
    first, second = (
        subprocess.run([sys.executable, "-c", code], env=place, capture_output=True, text=True, check=True)
        for _ in range(2)
    )
    assert (first.stderr.count("compiling"), first.stdout, second.stderr) == (1, "", "")
