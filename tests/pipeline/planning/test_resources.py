"""What a batch job asks for. benchmarks/job_requests.py sets it beside the time that real jobs take."""

import tracemalloc
import warnings
from itertools import pairwise
from pathlib import Path

import numpy as np
import pytest

from gpexp.pipeline.config import loading
from gpexp.pipeline.execution.compute import tasks_of
from gpexp.pipeline.planning import resources
from gpexp.pipeline.planning.cells import Cell
from gpexp.pipeline.planning.resources import demands, runtime, seconds
from gpexp.regression.errors import quadrature, routes
from gpexp.studies.experiment import definition
from gpexp.studies.learning_curves import cost as curve_cost
from gpexp.studies.learning_curves.tasks import problem_of, sizes_of


def curve(settings, kernel="rbf", noise=1):
    return f"learning_curves: {{a: {{kernel: {kernel}, noise_variance: {noise}, {settings}}}}}"


def test_demands_follow_the_size_of_a_cell(cells_of):
    (small,), (large,), (long,) = (
        cells_of(curve(settings))
        for settings in ("n: 100", "n: 15000, dimension: 9, sizes: 15000", "n: 1e6, sizes: 1e6, draws: 2")
    )
    assert (demands(small).threads, demands(small).group) == (1, "small")
    assert (demands(large).threads, demands(large).group) == (16, None)
    assert 1 < demands(large).mem_mb / (16 * 8e-6 * 15000**2) < 3
    assert demands(large).runtime > 5 * demands(small).runtime
    assert demands(long).mem_mb < demands(small).mem_mb + 400  # weight space


def test_every_kind_of_cell_has_demands(cells_of):
    for cell in cells_of((Path(loading.DEFAULT_CONFIG).parent / "quick.yaml").read_text()):
        assert 400 <= demands(cell).mem_mb < 1950


@pytest.mark.parametrize("name", ["orthant", "ground_truth", "evidence", "classification"])
def test_every_method_has_a_cost_that_grows_with_its_problem(cells_of, name):
    axis, sizes = {
        "orthant": ("estimator", "problem: up_down, samples: 4096, dimension: [30, 300, 3000]"),
        "ground_truth": ("estimator", "samples: 4096, dimension: [30, 300, 3000]"),
        "evidence": ("estimator", "alpha: 1, beta: 1, dataset: [appendicitis, cm1, pc1]"),
        "classification": ("classifier", "dataset: [appendicitis, cm1, pc1]"),
    }[name]
    for method in definition(name).AXES[axis]["enum"]:
        times = [seconds(cell) for cell in cells_of(f"{name}: {{a: {{{axis}: {method}, {sizes}}}}}")]
        assert len(times) == 3
        assert all(0 < less < more for less, more in pairwise(times)), method


def test_a_group_starts_and_compiles_once(cells_of):
    study = "problem: up_down, dimension: 5, estimator: auto, samples: 1024, trials: 1"
    cells = cells_of(f"orthant: {{a: {{{study}, seed: {list(range(32))}}}}}")
    assert runtime(cells[:1]) == demands(cells[0]).runtime
    assert runtime(cells[:1]) < runtime(cells) < sum(demands(cell).runtime for cell in cells) / 6


def test_the_seeds_of_a_grid_are_costed_once(cells_of):
    cells, before = cells_of(curve(f"n: 17, seed: {list(range(50))}")), resources._size_at.cache_info().misses
    assert len({demands(cell) for cell in cells}) == 1
    assert resources._size_at.cache_info().misses == before + 1


def test_the_results_of_all_draws_are_counted_once_and_not_for_each_thread(cells_of):
    (few,), (many,) = (cells_of(curve(f"n: 1000, draws: {draws}", "matern1.0")) for draws in (1, 10_000))
    threads, held = demands(many).threads, 6 * 8e-6 * 1000 * 10_000
    assert threads > 4
    assert held < demands(many).mem_mb - threads * demands(few).mem_mb < 6 * held


@pytest.mark.parametrize(
    ("kernel", "noise", "settings"),
    [
        ("bessel3", 0.1, "dimension: 1"),
        ("bessel3", 1e-8, "dimension: 1"),
        ("bessel1", 1e-4, "dimension: 1"),
        ("bessel2", 1e-6, "dimension: 3"),
        ("bessel2", 0.1, "lengthscale_factors: [1, 2]"),
        ("bessel2", 0.1, "inputs: {low: -1, high: 1}"),
    ],
)
def test_the_cost_foresees_whether_a_curve_needs_nodes(cells_of, monkeypatch, kernel, noise, settings):
    (path,), used = cells_of(curve(f"n: 150, {settings}", kernel, noise)), []
    for name in ("by_panels", "by_sobol_points"):
        route = getattr(quadrature, name)
        monkeypatch.setattr(quadrature, name, lambda *given, route=route: used.append(1) or route(*given))
    problem = problem_of(values := Cell.at(path).values)
    routes.draw_errors(problem, sizes_of(values), seed=0, draw=0)
    assert bool(curve_cost._nodes(problem, 150)) == bool(used)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(8))
def test_the_arrays_of_a_random_cell_fit_in_their_share_of_the_request(cells_of, seed):
    rng = np.random.default_rng(seed)
    kernel = rng.choice(["rbf", "bessel1", "bessel3", "rational_quadratic"])
    settings = f"n: {rng.integers(300, 1500)}, dimension: {rng.integers(1, 6)}, draws: 1"
    if seed % 2:
        text = curve(f"{settings}, design: even", kernel, 0.1).replace("learning_curves", "designs")
    else:
        others = rng.choice(["seed: 0", "inputs: {low: -1, high: 1}", "true_kernel: bessel1"])
        text = curve(f"{settings}, {others}", kernel, 0.1)
    cell = Cell.at(*cells_of(text))
    task, parts = tasks_of(cell, 1)
    tracemalloc.start()
    try:
        with warnings.catch_warnings(action="ignore"):
            for part in parts:
                task(part)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert 1 / 1.5 < 8 * cell.cost().doubles / peak < 4, text
