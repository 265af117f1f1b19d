"""What is asked for after a failure, on both routes. scripts/try_slurm.py shows it on a real Slurm."""

import numpy as np
import pytest

from gpexp.pipeline.batch.attempts import Attempts
from gpexp.pipeline.batch.growth import Growth, Request


@pytest.mark.parametrize("seed", range(40))
def test_any_task_gets_a_job_that_fits_or_is_given_up(seed):
    rng = np.random.default_rng(seed)
    seconds, memory = 600 * 2 ** rng.uniform(-2, 4), 1000 * 2 ** rng.uniform(-2, 4)
    growth = Growth(Request(600, 1000), doublings=3)
    for _ in range(12):
        job = growth.request
        if growth.hopeless or (seconds <= job.walltime and memory <= job.memory):
            break
        life = 5 if memory > job.memory else job.walltime
        growth.cut_off(["task"], job, age=life, busy=life)
    else:
        pytest.fail("it goes on for ever")
    assert bool(growth.hopeless) == (seconds > 4800 or memory > 8000)
    assert job.walltime <= max(600, 2 * seconds)
    assert job.memory <= max(1000, 2 * memory)
    if growth.hopeless:
        assert f"lack of {'memory' if memory > 8000 else 'walltime'}" in growth.hopeless["task"]


def test_short_jobs_and_a_lost_node_ask_for_nothing_more_and_many_deaths_double_once():
    growth = Growth(first := Request(600, 1000), doublings=3)
    for _ in range(9):
        growth.cut_off(["unlucky"], first, age=590, busy=100)
    growth.cut_off(["on a lost node"], first, age=100, busy=50)
    assert growth.request == first
    for task in range(9):
        growth.cut_off([task], first, age=590, busy=580)
    assert (growth.request, growth.hopeless) == ((1200, 1000), {})


@pytest.mark.parametrize(
    ("states", "cause", "factors"),
    [
        (["TIMEOUT", "TIMEOUT", "OUT_OF_MEMORY"], "", (4, 2)),
        (["FAILED", "CANCELLED"], "", (1, 4)),
        (["FAILED"], "gpexp: a process died on this cell; it may be out of memory", (1, 2)),
        (["FAILED"], "gpexp: MemoryError: Unable to allocate 8 GiB", (1, 2)),
        (["FAILED"], "gpexp: mine.py:3: ZeroDivisionError", (1, 1)),
        (["NODE_FAIL", "unknown to Slurm"], "", (1, 1)),
    ],
)
def test_a_cell_gets_more_of_what_it_lacked(tmp_path, states, cause, factors):
    (log := tmp_path / "log").write_text(f"Traceback\n{cause}\n")
    attempts = Attempts()
    assert all(attempts.note(state, ["cell"], [str(log)])[1] for state in states)
    grown = [attempts.grown("cell", name, 1, len(states) + 1) for name in ("runtime", "mem_mb", "threads")]
    assert grown == [*factors, 1]
    assert attempts.grown("under another executor", "runtime", 1, 3) == 4


def test_the_same_error_twice_is_final(tmp_path):
    (log := tmp_path / "log").write_text("gpexp: mine.py:3: ZeroDivisionError\n")
    attempts = Attempts()
    assert [attempts.note("FAILED", ["cell"], [str(log)])[1] for _ in range(2)] == [True, False]


def test_tasks_that_take_turns_at_the_limit_can_be_given_up_together_unless_one_has_since_finished():
    growth = Growth(first := Request(600, 1000), doublings=0)
    growth.cut_off(["unlucky"], first, age=600, busy=400)
    growth.note_success()
    assert not growth.give_up()
    for task in "abc":
        growth.cut_off([task], first, age=600, busy=600)
    assert not growth.hopeless
    assert growth.give_up()
    assert [*growth.hopeless] == [*"abc"]
