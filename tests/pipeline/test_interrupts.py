"""Ctrl-C at the moments at which it could be lost, or do harm."""

import asyncio
import signal
import threading

import pytest

from gpexp.pipeline.interrupts import Interrupts


@pytest.fixture
def interrupts():
    numbers = (signal.SIGINT, signal.SIGTERM, signal.SIGHUP)
    before = [signal.signal(number, signal.default_int_handler) for number in numbers]
    yield Interrupts(lambda gently: None)
    list(map(signal.signal, numbers, before))


def test_it_waits_for_the_end_of_a_coroutines_step(interrupts):
    steps = []

    async def work():
        signal.raise_signal(signal.SIGINT)
        steps.append("whole")
        await asyncio.sleep(60)

    with pytest.raises(KeyboardInterrupt):
        asyncio.run(work())
    assert (steps, interrupts.first) == (["whole"], signal.SIGINT)


def test_it_is_not_lost_in_the_last_step_of_a_loop(interrupts):
    loop = asyncio.new_event_loop()
    loop.call_soon(signal.raise_signal, signal.SIGINT)
    loop.call_soon(loop.stop)
    loop.run_forever()
    with pytest.raises(KeyboardInterrupt):
        threading.Event().wait(60)
    loop.close()
