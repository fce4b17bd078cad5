#!/usr/bin/env python3
"""Sends each line of the standard input to one of four forked workers, which prints it in capitals.

It loads libwavequeue.so.0 through ctypes, from the system's library path or LD_LIBRARY_PATH.
"""

import ctypes
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable
from ctypes import byref, c_char_p, c_int64, c_size_t, c_void_p

WORKERS, CAPACITY = 4, 1 << 16
OK, TIMED_OUT, CLOSED = 0, 4, 5
# Python handles a signal only between calls, so no call waits longer than this many nanoseconds.
TIMEOUT = c_int64(50_000_000)

lib = ctypes.CDLL("libwavequeue.so.0")
lib.wavequeue_last_error.restype = c_char_p


def check(status: int) -> None:
    if status != OK:
        raise OSError(lib.wavequeue_last_error().decode())


def wait_for(call: Callable[[], int]) -> int:
    """Repeats a call until it does not time out. Ctrl-C raises KeyboardInterrupt in between."""
    while (status := call()) == TIMED_OUT:
        pass
    return status


def work(rx: c_void_p) -> None:
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    buffer, length = ctypes.create_string_buffer(CAPACITY // 2), c_size_t()

    def receive() -> int:
        return int(lib.wavequeue_receive(rx, buffer, c_size_t(len(buffer)), TIMEOUT, byref(length)))

    while (status := wait_for(receive)) != CLOSED:
        check(status)
        os.write(sys.stdout.fileno(), ctypes.string_at(buffer, length.value).upper())


def send(tx: c_void_p, line: bytes) -> None:
    check(wait_for(lambda: lib.wavequeue_send(tx, line, c_size_t(len(line)), TIMEOUT, None)))


def main() -> None:
    name = f"workers-{os.getpid()}".encode()
    segment, tx, rx = c_void_p(), c_void_p(), c_void_p()
    check(lib.wavequeue_create_messages(name, c_size_t(CAPACITY), 0o600, 0, byref(segment)))
    # The workers inherit a handle, so nobody needs the name.
    check(lib.wavequeue_remove(name))
    check(lib.wavequeue_producer_new(segment, byref(tx)))
    check(lib.wavequeue_consumer_new(segment, byref(rx)))

    fork = multiprocessing.get_context("fork")
    workers = [fork.Process(target=work, args=(rx,), daemon=True) for _ in range(WORKERS)]
    for worker in workers:
        worker.start()
    try:
        for line in sys.stdin.buffer:
            send(tx, line)
    finally:
        check(lib.wavequeue_producer_close(tx))
    for worker in workers:
        worker.join()


if __name__ == "__main__":
    try:
        main()
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except OSError as error:
        sys.exit(f"workers: {error}")
