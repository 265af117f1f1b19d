"""Ctrl-C at the moments at which it could be lost, or do harm."""

import asyncio
import signal
import threading

import pytest

from gpexp.pipeline.interrupts import Interrupts


@pytest.fixture
def interrupts():
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield Interrupts()
    signal.signal(signal.SIGINT, before)


def test_it_waits_for_the_end_of_a_coroutines_step(interrupts):
    steps = []

    async def work():
        signal.raise_signal(signal.SIGINT)
        steps.append("whole")
        await asyncio.sleep(60)

    with pytest.raises(KeyboardInterrupt):
        asyncio.run(work())
    assert (steps, interrupts.have_come) == (["whole"], True)


def test_it_is_not_lost_in_the_last_step_of_a_loop(interrupts):
    loop = asyncio.new_event_loop()
    loop.call_soon(signal.raise_signal, signal.SIGINT)
    loop.call_soon(loop.stop)
    loop.run_forever()
    with pytest.raises(KeyboardInterrupt):
        threading.Event().wait(60)
    loop.close()
