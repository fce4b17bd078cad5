"""What a producer and a consumer have in common: the two ways to wait, closing, and pickling."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, Protocol, Self, TypeVar
from weakref import WeakValueDictionary

from . import _native
from ._clock import SLICE, deadline_after, next_slice
from ._presence import End, Presence, notice_orphaning

if TYPE_CHECKING:
    import asyncio

T = TypeVar("T")

# A task whose calls never have to wait lets other tasks run after this many.
CALLS_PER_TURN = 32


class SentDescriptor(Protocol):
    def detach(self) -> int: ...


def take_descriptor(sent: SentDescriptor) -> int:
    number = sent.detach()
    os.set_inheritable(number, False)
    return number


class Owner(Protocol):
    """A `Segment`. Handles that are pickled together with one share it again afterwards."""

    _segment: _native.Segment


class Handle(Presence[End]):
    """`call`, in the methods below, is a native method that takes a number of seconds to wait."""

    def __init__(
        self, owner: Owner, fail_when_deserted: bool, sent: _native.Placeholder | None = None
    ) -> None:
        super().__init__(owner._segment, sent)
        self._owner = owner
        self._fails_when_deserted = fail_when_deserted
        # Only one task of each event loop waits on the descriptor. The rest wait their turn.
        self._turns: WeakValueDictionary[object, asyncio.Lock] = WeakValueDictionary()
        self._calls = 0

    def close(self) -> None:
        """Closes the queue for every process. Consumers still get all that was sent before."""
        self._check_not_released()
        (self._joined or self._join()).close()

    def _wait(self, call: Callable[..., T | None], timeout: float | None, *arguments: object) -> T:
        deadline = None if timeout is None else deadline_after(timeout)
        while True:
            end = self._ready or self._use()
            seconds = SLICE if deadline is None else next_slice(deadline)
            result = call(end, seconds, *arguments)
            if result is None:
                result = self._last_try_if_deserted(end, call, arguments)
            if result is not None:
                return result
            if seconds == 0:
                raise TimeoutError(f"the call timed out after {timeout} seconds")

    async def _wait_async(self, call: Callable[..., T | None], *arguments: object) -> T:
        """Nothing is awaited after the call succeeds, so a cancellation cannot come between."""
        import asyncio

        async with self._turns.setdefault(asyncio.get_running_loop(), asyncio.Lock()):
            self._calls += 1
            if self._calls % CALLS_PER_TURN == 0:
                await asyncio.sleep(0)
            # An attempt behind a stopped process would hold up the loop, so none is made in vain.
            is_ready = True
            while True:
                end = self._ready or self._use()
                result = call(end, 0, *arguments) if is_ready else None
                if result is None:
                    result = self._last_try_if_deserted(end, call, arguments)
                if result is not None:
                    return result
                is_ready = await becomes_readable(end.descriptor())

    def _last_try_if_deserted(
        self, end: End, call: Callable[..., T | None], arguments: tuple[object, ...]
    ) -> T | None:
        notice_orphaning()
        if not (self._fails_when_deserted and end.is_deserted()):
            return None
        # The last process may have made room, or closed the queue, just before it left.
        result = call(end, 0, *arguments)
        if result is None:
            raise _native.Deserted("every process at the other end of the queue has gone")
        return result

    def __reduce__(self) -> tuple[Any, ...]:
        return self._rebuild, (self._owner, self._fails_when_deserted, self._lend_placeholder())

    @classmethod
    def _rebuild(cls, owner: Owner, fail_when_deserted: bool, sent: SentDescriptor) -> Self:
        return cls(owner, fail_when_deserted, _native.Placeholder.from_fd(take_descriptor(sent)))

    def __repr__(self) -> str:
        used = f"{self._joined.len()} of " if self._joined else ""
        state = "released" if self._is_released else f"{used}{self._segment.capacity()} bytes"
        return f"<wavequeue.{type(self).__name__}: {state}>"


async def becomes_readable(descriptor: int) -> bool:
    """Waits until `descriptor` is readable, for one slice at most."""
    import asyncio

    loop = asyncio.get_running_loop()
    answer: asyncio.Future[bool] = loop.create_future()

    def settle(is_readable: bool) -> None:
        if not answer.done():
            answer.set_result(is_readable)

    loop.add_reader(descriptor, settle, True)
    timer = loop.call_later(SLICE, settle, False)
    try:
        return await answer
    finally:
        timer.cancel()
        loop.remove_reader(descriptor)
