"""Requests and replies between processes, which survive the server's restart.

    python3 service.py serve NAME
    python3 service.py ask NAME WORD...

All clients send to one segment, and each has a segment of its own for replies.
"""

import secrets
import struct
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from itertools import count

import wavequeue

CAPACITY = 1 << 20
# A request starts with its number and its client's token. A reply starts with the same.
HEADER = struct.Struct("=Q16s")


def serve(name: str, answer: Callable[[bytes], bytes]) -> None:
    """Answers requests for ever. One that a dead server was answering is answered again."""
    requests = wavequeue.Segment.open_or_create(name, CAPACITY).consumer(fail_when_deserted=False)

    def reply(request: bytes) -> None:
        _, token = HEADER.unpack_from(request)
        response = request[: HEADER.size] + answer(request[HEADER.size :])
        # A client that has gone, or has stopped reading, gets no reply.
        with suppress(FileNotFoundError, TimeoutError, wavequeue.Deserted):
            wavequeue.Segment.open(f"{name}-{token.hex()}").producer().send(response, timeout=1)

    while True:
        # The request leaves the queue only after its reply has been sent.
        requests.handle(reply)


@contextmanager
def connect(name: str) -> Iterator[Callable[[bytes], bytes]]:
    """Gives a function that asks the server, and waits through any restart for the reply."""
    requests = wavequeue.Segment.open_or_create(name, CAPACITY).producer(fail_when_deserted=False)
    token, numbers = secrets.token_bytes(16), count()
    own_name = f"{name}-{token.hex()}"
    replies = wavequeue.Segment.create(own_name, CAPACITY).consumer(fail_when_deserted=False)

    def ask(question: bytes) -> bytes:
        header = HEADER.pack(next(numbers), token)
        requests.send(header + question)
        while True:
            # Anything else is a second reply to an earlier request.
            if (response := replies.receive()).startswith(header):
                return response[HEADER.size :]

    try:
        yield ask
    finally:
        wavequeue.remove(own_name)


def main() -> None:
    match sys.argv[1:]:
        case ["serve", name]:
            serve(name, bytes.upper)
        case ["ask", name, *words]:
            with connect(name) as ask:
                for word in words:
                    print(ask(word.encode()).decode())
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
