"""A kernel on a PyTorch stream pushes while NumPy drains, through memory that PyTorch allocated.

It needs PyTorch, CuPy and the wavequeue package. CuPy compiles the kernel, so it needs no nvcc.

Drain before you synchronise. Once the ring is full the kernel waits for this thread, so
`synchronize()`, or `.cpu()`, `.item()` or `print` of a tensor on its stream, would wait for ever.
"""

from collections.abc import Iterator
from pathlib import Path

import cupy
import numpy as np
import torch
import wavequeue
from numpy.typing import NDArray

HIT = np.dtype([("index", np.uint32), ("value", np.float32)])
CAPACITY, BLOCK = 4096, 256
KERNEL = cupy.RawKernel(
    Path(__file__).with_suffix(".cu").read_text(),
    "find",
    options=("-std=c++17", f"-I{wavequeue.get_include()}"),
)


def find(values: torch.Tensor, threshold: float) -> Iterator[NDArray[np.void]]:
    """Yields batches of the values above `threshold`, while a kernel on the current stream runs."""
    if not (values.is_cuda and values.is_contiguous() and values.dtype == torch.float32):
        raise ValueError("the values must be a contiguous float32 tensor on the GPU")
    if values.numel() >= 2**31:
        raise ValueError("there must be fewer than 2^31 values")
    pinned_bytes, device_bytes = wavequeue.Stream.sizes(HIT, CAPACITY)
    pinned = torch.empty(pinned_bytes, dtype=torch.uint8, pin_memory=True)
    device = torch.zeros(device_bytes, dtype=torch.uint8, device=values.device)
    hits = wavequeue.Stream(HIT, CAPACITY, pinned.numpy(), device)
    stream, count = torch.cuda.current_stream(), values.numel()
    try:
        arguments = values.data_ptr(), np.uint32(count), np.float32(threshold), hits.handle
        with cupy.cuda.Stream.from_external(stream):
            KERNEL((count // BLOCK + 1,), (BLOCK,), arguments)
        yield from hits.drain(stream.record_event().query)
    finally:
        # The abort frees a kernel that still waits, and the blocks must outlive it.
        hits.abort()
        stream.synchronize()


def main() -> None:
    with torch.cuda.stream(torch.cuda.Stream()):
        values = torch.randn(1 << 24, device="cuda")
        hits = np.concatenate(list(find(values, 2.0)))
        on_cpu = values.cpu().numpy()
    hits, expected = hits[np.argsort(hits["index"])], np.flatnonzero(on_cpu > 2.0)
    np.testing.assert_array_equal(hits["index"], expected)
    np.testing.assert_array_equal(hits["value"], on_cpu[expected])
    print(f"{len(hits)} hits through a ring of {CAPACITY}, each once, as NumPy confirms")


if __name__ == "__main__":
    main()
