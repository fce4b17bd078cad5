import array
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

import wavequeue
from wavequeue import Segment


@pytest.mark.parametrize("size", [0, 1, 7, 8192, 8193, 1 << 17])
def test_a_message_comes_whole_at_every_place_in_the_ring(ends, size):
    tx, rx = ends
    for _ in range(40):
        message = os.urandom(size)
        tx.send(message)
        assert rx.receive() == message


def test_any_buffer_can_be_sent(ends):
    tx, rx = ends
    for buffer in bytearray(b"abc"), memoryview(b"abcdef")[::-2], array.array("d", [1.5, 2]):
        tx.send(buffer)
        assert rx.receive() == bytes(buffer)
    with pytest.raises(TypeError, match="bytes-like"):
        tx.send("text")


def test_names(name):
    with pytest.raises(FileNotFoundError, match=name):
        Segment.open(name)
    Segment.open_or_create(name, 64).producer().send(b"kept")
    with pytest.raises(FileExistsError, match=name):
        Segment.create(name, 64)
    assert Segment.open_or_create(name, 4096).capacity == 64
    assert Segment.open(name).consumer().receive() == b"kept"
    wavequeue.remove(name)
    with pytest.raises(FileNotFoundError):
        wavequeue.remove(name)
    Path("/dev/shm", name).write_bytes(b"x" * 4096)
    with pytest.raises(OSError, match="not a wavequeue segment"):
        Segment.open(name)


def test_bad_arguments_are_named(ends):
    tx, rx = ends
    with pytest.raises(ValueError, match="a/b"):
        Segment.create("a/b", 64)
    for nbytes in 0, -1, 1 << 70:
        with pytest.raises(ValueError, match=str(nbytes)):
            Segment.anonymous(nbytes)
    for timeout in -1, float("nan"):
        with pytest.raises(ValueError, match="timeout"):
            rx.receive(timeout)
    with pytest.raises(ValueError, match=r"131073 .* 131072"):
        tx.send(bytes(131073))


def test_timeouts_and_closing():
    segment = Segment.anonymous(32)
    tx, rx = segment.producer(), segment.consumer()
    for timeout in 0, 0.06:
        with pytest.raises(TimeoutError):
            rx.receive(timeout)
    tx.send(b"one", 0)
    tx.send(b"two", float("inf"))
    assert repr(tx) == "<wavequeue.Producer: 32 of 32 bytes>"
    for call in lambda: tx.send(b"", 0.01), lambda: tx.quiet(0):
        with pytest.raises(TimeoutError):
            call()
    rx.close()
    with pytest.raises(wavequeue.Closed):
        tx.send(b"")
    assert list(rx) == [b"one", b"two"]
    tx.quiet()
    with pytest.raises(wavequeue.Closed):
        rx.receive()


def test_desertion_comes_after_the_last_message_and_is_no_clean_end():
    segment = Segment.anonymous(64)
    rx, patient = segment.consumer(), segment.consumer(fail_when_deserted=False)
    with segment.producer() as tx:
        tx.send(b"last")
    with pytest.raises(ValueError, match="released"):
        tx.send(b"")
    assert rx.receive() == b"last"
    with pytest.raises(wavequeue.Deserted):
        list(rx)
    with pytest.raises(TimeoutError):
        patient.receive(0.06)
    segment.producer().send(b"successor")
    assert rx.receive() == b"successor"


def test_damage_is_no_clean_end(name):
    segment = Segment.create(name, 64)
    segment.producer().send(b"abc")
    with open(f"/dev/shm/{name}", "r+b") as file:
        file.seek(384)
        file.write(b"\xff" * 8)
    with pytest.raises(OSError, match="length"):
        list(segment.consumer())


@pytest.mark.parametrize("failure", [RuntimeError, KeyboardInterrupt, TimeoutError])
def test_a_handler_that_raises_leaves_its_message(ends, failure):
    tx, rx = ends

    def fail(message):
        raise failure

    tx.send(b"job")
    with pytest.raises(failure):
        rx.handle(fail)
    handled = []
    assert rx.handle(handled.append) is None
    assert handled == [b"job"]
    tx.quiet(0)


def test_threads_share_handles_and_get_each_message_once(ends):
    tx, rx = ends
    messages, received = [bytes([n % 251]) * (n * 37 % 30000) for n in range(2000)], []
    threads = [threading.Thread(target=received.extend, args=(rx,)) for _ in range(3)]
    for thread in threads:
        thread.start()
    for message in messages:
        tx.send(message)
    tx.close()
    for thread in threads:
        thread.join()
    assert sorted(received) == sorted(messages)


def test_ctrl_c_ends_a_wait_and_a_message_just_behind_it_stays(ends):
    tx, rx = ends
    signal.signal(signal.SIGINT, signal.default_int_handler)

    def interrupt():
        signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        tx.send(b"late")

    timer = threading.Timer(0.12, interrupt)
    with pytest.raises(KeyboardInterrupt):
        timer.start()
        rx.receive()
    assert rx.receive(10) == b"late"


def test_bytes_need_no_numpy():
    program = """
import sys
sys.modules["numpy"] = None
import wavequeue
segment = wavequeue.Segment.anonymous(64)
segment.producer().send(b"plain")
assert segment.consumer().receive() == b"plain"
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_the_headers_are_installed():
    source = Path(__file__).parents[2] / "include/wavequeue"
    installed = Path(wavequeue.get_include(), "wavequeue")
    assert not installed.resolve().is_relative_to(source)
    for header in source.iterdir():
        assert (installed / header.name).read_bytes() == header.read_bytes()
