import io
import time

import numpy as np
import pytest

from gpexp.pipeline.execution import meter
from gpexp.pipeline.execution.meter import Guess, Meter


@pytest.mark.parametrize("seed", range(5))
def test_once_each_family_has_been_seen_the_share_is_that_of_the_true_times(seed):
    """Though the estimates of each family are off by up to a hundredfold."""
    rng = np.random.default_rng(seed)
    families, true = np.arange(40) % 4, rng.uniform(20, 200, 40)
    errors = 10 ** rng.uniform(0, 2, 4)
    guesses = {str(i): Guess(true[i] * errors[f], (str(f), "all")) for i, f in enumerate(families)}
    gauge = Meter(dict.fromkeys(guesses, "some_cell"))
    assert gauge.reading(guesses, 0) == (0, None)
    for i in range(39):
        gauge.finish([str(i)], true[i])
        gauge.advance(str(i + 1), 0.5)
        if i >= 3:
            done = true[: i + 1].sum() + true[i + 1] / 2
            assert gauge.reading(guesses, i)[0] == pytest.approx(done / true.sum(), abs=0.005)


@pytest.mark.parametrize("seed", range(10))
def test_the_time_left_is_not_misled_by_a_queue_a_compiler_or_a_slow_small_cell(seed):
    """One worker, after a wait of up to an hour. The first cell was thought trivial, and takes 40 s."""
    rng = np.random.default_rng(seed)
    families, true = np.arange(60) % 6, np.append(40, rng.lognormal(1, 0.7, 59))
    guessed = np.append(0.01, (true * 2 ** rng.uniform(-1.5, 1.5, 6)[families])[1:])
    guesses = {str(i): Guess(guessed[i], (str(family), "all")) for i, family in enumerate(families)}
    gauge, ends = Meter(dict.fromkeys(guesses, "some_cell")), rng.uniform(0, 3600) + true.cumsum()
    assert gauge.reading(guesses, 0)[1] is None
    errors = []
    for i, now in enumerate(ends[:-1]):
        gauge.finish([str(i)], true[i])
        if (left := gauge.reading(guesses, now)[1]) is not None:
            errors.append((left - (ends[-1] - now)) / true.sum())
    assert len(errors) > 40
    assert np.abs(errors).max() < 1
    assert np.median(np.abs(errors)) < 0.1


@pytest.mark.parametrize(("seconds", "fewest", "most"), [(8, 0, 0), (60, 4, 6), (36_000, 9, 9)])
def test_a_log_gets_few_lines_however_long_the_run(monkeypatch, seconds, fewest, most):
    now = 0.0
    monkeypatch.setattr(time, "monotonic", lambda: now)
    display = meter._Lines(log := io.StringIO())
    for now in np.arange(0.5, seconds, 0.5):
        display.show("cells", now / seconds)
    lines = log.getvalue().splitlines()
    assert fewest <= len(lines) <= most
    assert seconds < 1000 or lines[:2] == ["  0%: cells", " 11%: cells"]
