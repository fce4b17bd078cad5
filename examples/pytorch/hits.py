"""A kernel on a PyTorch stream pushes while NumPy drains, through memory that PyTorch allocated.

    nvcc -std=c++17 -arch=native -I include -shared -Xcompiler -fPIC \\
        examples/pytorch/hits.cu -o hits.so
    python3 examples/pytorch/hits.py ./hits.so

Drain before you synchronise. Once the ring is full the kernel waits for this thread, so
`synchronize()`, or `.cpu()`, `.item()` or `print` of a tensor on its stream, would wait for ever.
"""

import sys
from collections.abc import Iterator
from ctypes import CDLL, byref, c_char_p, c_float, c_uint32, c_uint64, c_void_p

import numpy as np
import torch
from numpy.typing import NDArray

HIT = np.dtype([("index", np.uint32), ("value", np.float32)])


def load(path: str) -> CDLL:
    glue = CDLL(path)
    glue.hits_pinned_bytes.restype = glue.hits_device_bytes.restype = c_uint64
    glue.hits_open.argtypes = [c_void_p, c_void_p, c_uint64, c_void_p, c_uint64]
    glue.hits_find.argtypes = [c_void_p, c_void_p, c_uint32, c_float, c_void_p]
    glue.hits_open.restype = glue.hits_find.restype = c_char_p
    glue.hits_read.argtypes, glue.hits_read.restype = [c_void_p, c_void_p, c_uint64], c_uint64
    return glue


def check(error: bytes | None) -> None:
    if error:
        raise RuntimeError(error.decode())


def find(glue: CDLL, values: torch.Tensor, threshold: float) -> Iterator[NDArray[np.void]]:
    """Yields batches of the values above `threshold`, while a kernel on the current stream runs."""
    if not (values.is_cuda and values.is_contiguous() and values.dtype == torch.float32):
        raise ValueError("the values must be a contiguous float32 tensor on the GPU")
    if values.numel() >= 2**31:
        raise ValueError("there must be fewer than 2^31 values")
    pinned = torch.empty(glue.hits_pinned_bytes(), dtype=torch.uint8, pin_memory=True)
    device = torch.zeros(glue.hits_device_bytes(), dtype=torch.uint8, device=values.device)
    hits, stream = c_void_p(), torch.cuda.current_stream()
    blocks = pinned.data_ptr(), pinned.nbytes, device.data_ptr(), device.nbytes
    check(glue.hits_open(byref(hits), *blocks))
    try:
        launch = values.data_ptr(), values.numel(), threshold, stream.cuda_stream
        check(glue.hits_find(hits, *launch))
        launched, batch = stream.record_event(), np.empty(4096, HIT)
        while True:
            # Asked before the read, so that the last read comes after the last push.
            has_finished = launched.query()
            if count := glue.hits_read(hits, batch.ctypes.data, len(batch)):
                yield batch[:count].copy()
            elif has_finished:
                return
    finally:
        # The abort frees a kernel that still waits, and the blocks must outlive it.
        glue.hits_close(hits)
        stream.synchronize()


def main() -> None:
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    glue = load(sys.argv[1])
    with torch.cuda.stream(torch.cuda.Stream()):
        values = torch.randn(1 << 24, device="cuda")
        hits = np.concatenate(list(find(glue, values, 2.0)))
        on_cpu = values.cpu().numpy()
    hits, expected = hits[np.argsort(hits["index"])], np.flatnonzero(on_cpu > 2.0)
    np.testing.assert_array_equal(hits["index"], expected)
    np.testing.assert_array_equal(hits["value"], on_cpu[expected])
    print(f"{len(hits)} hits through a ring of 4096, each once, as NumPy confirms")


if __name__ == "__main__":
    main()
