"""A queue of messages between processes, and its two ends.

The commonest calls make their first attempt without `_wait`, which would cost as much as the rest.
"""

import operator
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import cache
from typing import TYPE_CHECKING, Any, Self, TypeVar

from . import _native
from ._clock import SLICE
from ._handle import Handle, SentDescriptor, take_descriptor

if TYPE_CHECKING:
    from numpy.typing import ArrayLike, NDArray
    from typing_extensions import Buffer

T = TypeVar("T")


class Segment:
    """A queue of messages in shared memory. Rust and C open it as a segment of messages.

    `nbytes` is its capacity. One message can take up to half of that.
    """

    def __init__(self, segment: _native.Segment) -> None:
        if not isinstance(segment, _native.Segment):
            raise TypeError("use Segment.create, open, open_or_create or anonymous")
        self._segment = segment

    @classmethod
    def create(cls, name: str, nbytes: int) -> Self:
        """Makes a queue that this user's processes can open, until `remove` takes its name away."""
        return cls(_native.Segment.create(name, _checked(nbytes)))

    @classmethod
    def open(cls, name: str) -> Self:
        """Opens the queue under `name`."""
        return cls(_native.Segment.open(name))

    @classmethod
    def open_or_create(cls, name: str, nbytes: int) -> Self:
        """Opens the queue, or makes it if there is none. Processes that race get the same one."""
        return cls(_native.Segment.open_or_create(name, _checked(nbytes)))

    @classmethod
    def anonymous(cls, nbytes: int) -> Self:
        """Makes a queue for this process and its workers. It is freed when they have all gone."""
        return cls(_native.Segment.anonymous(_checked(nbytes)))

    @property
    def capacity(self) -> int:
        """The number of bytes that the queue holds when it is full."""
        return self._segment.capacity()

    def producer(self, *, fail_when_deserted: bool = True) -> "Producer":
        """Joins the producers. Without `fail_when_deserted`, a call waits for a new consumer."""
        return Producer(self, fail_when_deserted)

    def consumer(self, *, fail_when_deserted: bool = True) -> "Consumer":
        """Joins the consumers. Without `fail_when_deserted`, a call waits for a new producer."""
        return Consumer(self, fail_when_deserted)

    def __reduce__(self) -> tuple[Any, ...]:
        from multiprocessing.reduction import DupFd

        return self._rebuild, (DupFd(self._segment.fileno()),)

    @classmethod
    def _rebuild(cls, sent: SentDescriptor) -> Self:
        return cls(_native.Segment.from_fd(take_descriptor(sent)))

    def __repr__(self) -> str:
        return f"<wavequeue.Segment: {self.capacity} bytes>"


class Producer(Handle[_native.Producer]):
    """The end that messages go in at. Threads may share it, and workers get it by fork or spawn.

    A call that raises TimeoutError, Closed or Deserted, or is cancelled, has sent nothing.
    """

    def send(self, buffer: "Buffer", timeout: float | None = None) -> None:
        """Sends the bytes of `buffer` as one message, waiting for room."""
        if timeout is None and (end := self._ready) and end.send(SLICE, b"", buffer):
            return
        self._wait(_native.Producer.send, timeout, b"", buffer)

    async def send_async(self, buffer: "Buffer") -> None:
        """Like `send`, for asyncio."""
        await self._wait_async(_native.Producer.send, b"", buffer)

    def send_array(self, array: "ArrayLike", timeout: float | None = None) -> None:
        """Sends an array with its dtype and shape, waiting for room."""
        header, body = _array_encoder()(array)
        if timeout is None and (end := self._ready) and end.send(SLICE, header, body):
            return
        self._wait(_native.Producer.send, timeout, header, body)

    async def send_array_async(self, array: "ArrayLike") -> None:
        """Like `send_array`, for asyncio."""
        await self._wait_async(_native.Producer.send, *_array_encoder()(array))

    def quiet(self, timeout: float | None = None) -> None:
        """Waits until every message sent so far, by any producer, has been received or handled."""
        self._wait(_native.Producer.quiet, timeout)

    def _new_placeholder(self) -> _native.Placeholder:
        return self._segment.producer_placeholder()

    def _join(self) -> _native.Producer:
        return self._segment.producer()


class Consumer(Handle[_native.Consumer]):
    """The end that messages come out at. Threads may share it, and workers get it by fork or spawn.

    A call that raises TimeoutError, Closed or Deserted, or is cancelled, has taken nothing.
    """

    def receive(self, timeout: float | None = None) -> bytes:
        """Takes the next message, waiting for it."""
        if timeout is None and (end := self._ready) and (message := end.receive(SLICE)) is not None:
            return message
        return self._wait(_native.Consumer.receive, timeout)

    async def receive_async(self) -> bytes:
        """Like `receive`, for asyncio."""
        return await self._wait_async(_native.Consumer.receive)

    def receive_array(self, timeout: float | None = None) -> "NDArray[Any]":
        """Takes the next message as an array. If it is none, raises ValueError and leaves it."""
        if (
            timeout is None
            and (end := self._ready)
            and (array := end.receive_array(SLICE)) is not None
        ):
            return array
        return self._wait(_native.Consumer.receive_array, timeout)

    async def receive_array_async(self) -> "NDArray[Any]":
        """Like `receive_array`, for asyncio."""
        return await self._wait_async(_native.Consumer.receive_array)

    def handle(self, handler: Callable[[bytes], T], timeout: float | None = None) -> T:
        """Calls `handler` with the next message, and returns its result.

        The message leaves the queue only when the handler returns. If the handler raises or the
        process dies, the next call gets the same message. Other consumers wait meanwhile.
        """
        result: tuple[T] = self._wait(_native.Consumer.handle, timeout, handler)
        return result[0]

    def __iter__(self) -> Iterator[bytes]:
        """Receives until the queue is closed. Any other ending raises."""
        with suppress(_native.Closed):
            while True:
                yield self.receive()

    def _new_placeholder(self) -> _native.Placeholder:
        return self._segment.consumer_placeholder()

    def _join(self) -> _native.Consumer:
        return self._segment.consumer()


def _checked(nbytes: int) -> int:
    if not 0 < operator.index(nbytes) <= 1 << 32:
        raise ValueError(f"a segment's capacity must be from 1 byte to 4 GiB, not {nbytes} bytes")
    return nbytes


@cache
def _array_encoder() -> "Callable[[ArrayLike], tuple[bytes, NDArray[Any]]]":
    """NumPy is imported only by a program that sends arrays."""
    from ._arrays import encode

    return encode
