"""The host's end of a stream from a GPU. It calls no driver: the caller allocates and launches."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING, Any, Protocol, Self

from . import _native
from ._clock import deadline_after, next_slice

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import DTypeLike, NDArray
    from typing_extensions import Buffer

# How long `drain` waits for an item before it asks again whether the kernel has finished.
POLL_SECONDS = 0.001


class DeviceArray(Protocol):
    """A CuPy array or a PyTorch tensor on the GPU."""

    @property
    def __cuda_array_interface__(self) -> dict[str, Any]: ...
    @property
    def nbytes(self) -> int: ...
    def any(self) -> object: ...


class Stream:
    """Items that kernels push, through a `wavequeue::StreamProducer<T>`, and NumPy receives.

    `dtype` has the layout of `T`. `pinned` is pinned host memory, and `device` is zeroed device
    memory, of the sizes that `sizes` gives. Nothing else may use them, and the stream must be kept
    until its kernels have finished. Leaving a `with` block aborts it.
    """

    @staticmethod
    def sizes(dtype: "DTypeLike", capacity: int) -> tuple[int, int]:
        """The bytes of pinned and of device memory. `capacity` is a power of two, 128 or more."""
        return _native.Stream.sizes(_item_type(dtype).itemsize, capacity)

    def __init__(
        self, dtype: "DTypeLike", capacity: int, pinned: "Buffer", device: DeviceArray
    ) -> None:
        import numpy as np

        if not hasattr(device, "__cuda_array_interface__"):
            raise TypeError("the device block must be a CuPy array or a PyTorch tensor on the GPU")
        interface, needed = device.__cuda_array_interface__, self.sizes(dtype, capacity)[1]
        if interface.get("strides") is not None:
            raise ValueError("the device block must be contiguous")
        if device.nbytes < needed:
            raise ValueError(f"the device block has {device.nbytes} bytes, and needs {needed}")
        if device.any():
            raise ValueError("the device block must be zeroed")
        self._dtype, self._capacity, self._device = _item_type(dtype), capacity, device
        self._stream = _native.Stream(self._dtype.itemsize, capacity, pinned, interface["data"][0])
        words = self._stream.handle()
        self._handle = np.array((words,), [("words", np.uint64, len(words))])

    @property
    def handle(self) -> "NDArray[np.void]":
        """The kernel's argument. CuPy passes it by value, and `tobytes` suits other launchers."""
        return self._handle.copy()

    def read(self, most: int | None = None, timeout: float | None = None) -> "NDArray[Any]":
        """Takes up to `most` items, waiting for at least one.

        It raises Closed after the last item if a kernel has closed the stream, and after `abort`.
        """
        if most is not None and most < 1:
            raise ValueError(f"a read takes at least one item, not {most}")
        deadline = deadline_after(timeout)
        while (items := self._read(seconds := next_slice(deadline), most)) is None:
            if seconds == 0:
                raise TimeoutError(f"the call timed out after {timeout} seconds")
        return items

    def drain(self, has_finished: Callable[[], object]) -> "Iterator[NDArray[Any]]":
        """Yields arrays of items until the stream is closed, or is empty after its last kernel.

        `has_finished` says whether that kernel has finished. The `query` of an event recorded after
        the launch is such a function.
        """
        with suppress(_native.Closed):
            while True:
                # Asked before the read, so that the last read comes after the last push.
                is_last = has_finished()
                if (items := self._read(0 if is_last else POLL_SECONDS, None)) is not None:
                    yield items
                elif is_last:
                    return

    def abort(self) -> None:
        """Gives up on the items that are left, and ends the kernels' waits."""
        self._stream.abort()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.abort()

    def _read(self, seconds: float, most: int | None) -> "NDArray[Any] | None":
        import numpy as np

        items = self._stream.read(seconds, min(most or self._capacity, self._capacity))
        return None if items is None else np.frombuffer(items, self._dtype)


def _item_type(dtype: "DTypeLike") -> "np.dtype[Any]":
    import numpy as np

    item = np.dtype(dtype)
    if item.hasobject or not 0 < item.itemsize <= 0xFFFF:
        raise TypeError(f"an item must be plain data of 1 to 65535 bytes, and {item} is not")
    return item
