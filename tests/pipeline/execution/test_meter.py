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
    assert gauge.share(guesses) == 0
    for i in range(39):
        gauge.finish([str(i)], true[i])
        gauge.advance(str(i + 1), 0.5)
        if i >= 3:
            done = true[: i + 1].sum() + true[i + 1] / 2
            assert gauge.share(guesses) == pytest.approx(done / true.sum(), abs=0.002)


@pytest.mark.parametrize(("seconds", "fewest", "most"), [(8, 0, 0), (60, 4, 6), (36_000, 9, 9)])
def test_a_log_gets_few_lines_however_long_the_run(monkeypatch, seconds, fewest, most):
    now = 0.0
    monkeypatch.setattr(time, "monotonic", lambda: now)
    display = meter._Lines(log := io.StringIO())
    for now in np.arange(0.5, seconds, 0.5):
        display.show("cells", now / seconds)
    lines = log.getvalue().splitlines()
    assert fewest <= len(lines) <= most
    assert seconds < 1000 or lines[:2] == ["  0%: cells, about 10.0 h left", " 11%: cells, about 8.9 h left"]
