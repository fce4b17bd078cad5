import multiprocessing
import os
import signal
import uuid
from contextlib import suppress

import pytest

import wavequeue


@pytest.fixture(autouse=True)
def fail_on_a_hang():
    def hung(*_):
        pytest.fail("the test has hung")

    signal.signal(signal.SIGALRM, hung)
    signal.alarm(60)
    yield
    signal.alarm(0)
    for child in multiprocessing.active_children():
        child.kill()
        child.join()


@pytest.fixture
def name():
    name = f"wavequeue-test-{os.getpid()}-{uuid.uuid4().hex[:8]}"
    yield name
    with suppress(FileNotFoundError):
        wavequeue.remove(name)


@pytest.fixture
def ends():
    segment = wavequeue.Segment.anonymous(1 << 18)
    return segment.producer(), segment.consumer()
