import asyncio
import multiprocessing
import os
import random
import signal
from contextlib import suppress

import numpy as np
import pytest

import wavequeue
from wavequeue import Segment

COUNT = 1000


@pytest.fixture
def no_timer(monkeypatch):
    """Leaves only the descriptor to wake a task."""
    monkeypatch.setattr("wavequeue._handle.SLICE", 1000)


def count_impatiently(tx):
    async def main():
        for number in range(COUNT):
            await impatiently(lambda number=number: tx.send_async(b"%d" % number))
        tx.close()

    asyncio.run(main())


async def impatiently(call):
    while True:
        with suppress(TimeoutError):
            return await asyncio.wait_for(call(), random.random() / 5000)


def test_cancelled_calls_lose_and_repeat_nothing():
    segment = Segment.anonymous(64)
    rx = segment.consumer()
    context = multiprocessing.get_context("fork")
    context.Process(target=count_impatiently, args=(segment.producer(),)).start()

    async def main():
        assert [int(await impatiently(rx.receive_async)) for _ in range(COUNT)] == [*range(COUNT)]
        with pytest.raises(wavequeue.Closed):
            await rx.receive_async()

    asyncio.run(main())


@pytest.mark.parametrize("turns", range(6))
def test_a_receive_that_is_cancelled_as_it_wakes_loses_nothing(ends, turns):
    tx, rx = ends

    async def main():
        task = asyncio.create_task(rx.receive_async())
        await asyncio.sleep(0.01)
        tx.send(b"kept")
        for _ in range(turns):
            await asyncio.sleep(0)
        assert (rx.receive(0) if task.cancel() else task.result()) == b"kept"

    asyncio.run(main())


def test_many_tasks_are_served_in_order(no_timer):
    segment = Segment.anonymous(1024)
    tx, rx = segment.producer(), segment.consumer()

    async def main():
        receives = asyncio.gather(*(rx.receive_array_async() for _ in range(300)))
        await asyncio.gather(*(tx.send_array_async(np.arange(n % 40)) for n in range(300)))
        assert [len(array) for array in await receives] == [n % 40 for n in range(300)]

    asyncio.run(main())


def test_a_task_that_never_waits_lets_others_run(ends):
    tx, rx = ends

    async def main():
        with pytest.raises(TimeoutError):
            async with asyncio.timeout(0.01):
                while True:
                    await tx.send_async(b"")
                    await rx.receive_async()

    asyncio.run(main())


def test_a_waiting_task_learns_of_desertion():
    segment = Segment.anonymous(64)
    tx, rx = segment.producer(), segment.consumer()

    async def main():
        asyncio.get_running_loop().call_later(0.02, tx.release)
        with pytest.raises(wavequeue.Deserted):
            await rx.receive_async()

    asyncio.run(main())


def test_a_waiting_task_gets_what_a_killed_handler_held(ends):
    tx, rx = ends
    tx.send(b"job")
    if (worker := os.fork()) == 0:
        rx.handle(lambda _: signal.raise_signal(signal.SIGSTOP))
        os._exit(1)
    os.waitpid(worker, os.WUNTRACED)

    async def main():
        task = asyncio.create_task(rx.receive_async())
        try:
            await asyncio.sleep(0.12)
            assert not task.done()
        finally:
            os.kill(worker, signal.SIGKILL)
            os.waitpid(worker, 0)
        assert await task == b"job"

    asyncio.run(main())
