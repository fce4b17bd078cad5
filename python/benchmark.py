"""The CPU time that it takes to pass a NumPy array from one process to another.

It prints a table of microseconds for each array, in both processes together. Each figure is the
median of five rounds, in which the contenders take turns. They all have room for as many arrays.
"""

import multiprocessing
import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from functools import partial
from itertools import cycle
from multiprocessing.shared_memory import SharedMemory
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import wavequeue

Array = NDArray[np.float32]
Ends = tuple[Callable[[Array], object], Callable[[], Array]]
Contender = Callable[[Array, int], AbstractContextManager[Ends]]

FORK = multiprocessing.get_context("fork")
ROUNDS = 5


class Load(NamedTuple):
    name: str
    shape: tuple[int, ...]
    # How many arrays a queue has room for, and how many are timed.
    depth: int
    arrays: int


LOADS = [
    Load("1 KB", (256,), 256, 50_000),
    Load("600 KB", (3, 224, 224), 8, 1000),
    Load("19 MB", (32, 3, 224, 224), 3, 30),
]


@contextmanager
def segment(array: Array, depth: int) -> Iterator[Ends]:
    queue = wavequeue.Segment.anonymous(depth * (array.nbytes + 136))
    yield queue.producer().send_array, queue.consumer().receive_array


@contextmanager
def standard_queue(array: Array, depth: int) -> Iterator[Ends]:
    queue: multiprocessing.Queue[Array] = FORK.Queue(depth)
    yield queue.put, queue.get


@contextmanager
def slots(array: Array, depth: int, copies_out: bool) -> Iterator[Ends]:
    """Slots of one shape for one sender and one receiver, with two semaphores."""
    memory = SharedMemory(create=True, size=depth * array.nbytes)
    ring = cycle(list(np.ndarray((depth, *array.shape), array.dtype, memory.buf)))
    free, filled = FORK.Semaphore(depth), FORK.Semaphore(0)

    def send(array: Array) -> None:
        free.acquire()
        next(ring)[...] = array
        filled.release()

    def receive() -> Array:
        filled.acquire()
        received: Array = next(ring).copy() if copies_out else next(ring)
        free.release()
        return received

    try:
        yield send, receive
    finally:
        memory.unlink()


CONTENDERS: dict[str, Contender] = {
    "wavequeue": segment,
    "`multiprocessing.Queue`": standard_queue,
    "slots, copied out": partial(slots, copies_out=True),
    "slots, left unread": partial(slots, copies_out=False),
}


def measure(contender: Contender, load: Load) -> float:
    array = np.random.default_rng(0).random(load.shape, np.float32)
    # The first laps touch every page.
    warm_up, senders_time = 3 * load.depth, FORK.Value("d")
    has_warmed, has_finished = FORK.Barrier(2), FORK.Barrier(2)

    def run(step: Callable[[], object]) -> float:
        for _ in range(warm_up):
            step()
        has_warmed.wait()
        start = time.process_time()
        for _ in range(load.arrays):
            step()
        # A queue's feeder thread works on after the last `put`.
        has_finished.wait()
        return time.process_time() - start

    with contender(array, load.depth) as (send, receive):

        def run_sender() -> None:
            senders_time.value = run(partial(send, array))
            send(array)

        sender = FORK.Process(target=run_sender)
        sender.start()
        receivers_time = run(receive)
        np.testing.assert_array_equal(receive(), array)
        sender.join()
    return float(senders_time.value + receivers_time) / load.arrays * 1e6


def main() -> None:
    print("| array |", " | ".join(CONTENDERS), "|")
    print("|---|" + "--:|" * len(CONTENDERS))
    for load in LOADS:
        rounds = [[measure(each, load) for each in CONTENDERS.values()] for _ in range(ROUNDS)]
        ours, *others = map(statistics.median, zip(*rounds, strict=True))
        cells = [f"{ours:,.1f}", *(f"{other:,.1f} ({other / ours:.2f}x)" for other in others)]
        print(f"| {load.name} |", " | ".join(cells), "|", flush=True)


if __name__ == "__main__":
    main()
