"""A stream from a GPU. The first tests write to the pinned block as a kernel would."""

import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

import wavequeue
from wavequeue import Stream

ITEM = np.dtype([("index", "u4"), ("pair", "f4", (2,))])
CAPACITY = 128
needs_gpu = pytest.mark.skipif(
    "WAVEQUEUE_GPU" not in os.environ, reason="needs a GPU, CuPy and PyTorch: set WAVEQUEUE_GPU"
)


class OnDevice(np.ndarray):
    @property
    def __cuda_array_interface__(self):
        return self.__array_interface__


def aligned(nbytes):
    block = np.zeros(nbytes + 128, np.uint8)
    return block[-block.ctypes.data % 128 :][:nbytes]


def blocks():
    pinned_bytes, device_bytes = Stream.sizes(ITEM, CAPACITY)
    return aligned(pinned_bytes), aligned(device_bytes).view(OnDevice)


class Kernel:
    def __init__(self, handle, pinned):
        *addresses, laps = map(int, handle["words"])
        cursor, aborted, end, stamps, slots = (
            pinned[a - pinned.ctypes.data :] for a in addresses[3:]
        )
        assert laps == ITEM.itemsize << 32 | 7
        self.cursor, self.aborted, self.end = (
            word[:8].view("u8") for word in (cursor, aborted, end)
        )
        self.stamps = stamps[: 4 * CAPACITY].view("u4")
        self.slots = slots[: ITEM.itemsize * CAPACITY].view(ITEM)
        self.tail = 0

    def push(self, count):
        for ticket in range(self.tail, self.tail + count):
            self.slots[ticket % CAPACITY] = ticket, (ticket, -ticket)
            self.stamps[ticket % CAPACITY] = ticket // CAPACITY + 1
        self.tail += count


def test_items_come_in_order_across_the_wrap_and_then_the_close():
    pinned, device = blocks()
    with Stream(ITEM, CAPACITY, pinned, device) as stream:
        kernel = Kernel(stream.handle, pinned)
        with pytest.raises(TimeoutError):
            stream.read(timeout=0.01)
        for start in range(0, 500, 100):
            kernel.push(100)
            items = np.concatenate([stream.read(30), *stream.drain(lambda: True)])
            assert items["index"].tolist() == [*range(start, start + 100)]
            assert items["pair"][:, 1].tolist() == [*range(-start, -start - 100, -1)]
            assert kernel.cursor == kernel.tail
        kernel.push(1)
        kernel.end[0] = 1 << 63 | kernel.tail
        assert [len(items) for items in stream.drain(lambda: False)] == [1]
        with pytest.raises(wavequeue.Closed):
            stream.read()
        assert not kernel.aborted
    assert kernel.aborted


def test_blocks_that_do_not_suit_are_refused():
    pinned, device = blocks()
    for cause, arguments in {
        "power of two": (100, pinned, device),
        "pinned block has": (CAPACITY, pinned[:-1], device),
        "device block has": (CAPACITY, pinned, device[:-1]),
        "zeroed": (CAPACITY, pinned, device + 1),
        "128": (CAPACITY, aligned(1 << 16)[8:], device),
    }.items():
        with pytest.raises(ValueError, match=cause):
            Stream(ITEM, *arguments)
    with pytest.raises(TypeError, match="on the GPU"):
        Stream(ITEM, CAPACITY, pinned, pinned)


@needs_gpu
def test_cupy_alone_compiles_and_drains_a_kernel():
    import cupy

    source = """
    #include <wavequeue/wavequeue.hpp>
    struct Item { unsigned index; float pair[2]; };
    extern "C" __global__ void count(wavequeue::StreamProducer<Item> out) {
      unsigned index = blockIdx.x * blockDim.x + threadIdx.x;
      out.push(wavequeue::Wave::active(), Item{index, {1.0f * index, -1.0f * index}});
    }"""
    kernel = cupy.RawKernel(source, "count", ("-std=c++17", f"-I{wavequeue.get_include()}"))
    pinned_bytes, device_bytes = Stream.sizes(ITEM, CAPACITY)
    pinned, device = cupy.cuda.alloc_pinned_memory(pinned_bytes), cupy.zeros(device_bytes, "u1")
    with Stream(ITEM, CAPACITY, pinned, device) as stream:
        kernel((400,), (256,), (stream.handle,))
        finished = cupy.cuda.get_current_stream().record()
        items = np.sort(np.concatenate(list(stream.drain(lambda: finished.done))), order="index")
        # Leaving the block must free this launch, which is left waiting for room.
        kernel((400,), (256,), (stream.handle,))
        assert len(stream.read(1)) == 1
    cupy.cuda.Device().synchronize()
    np.testing.assert_array_equal(items["index"], np.arange(400 * 256))
    np.testing.assert_array_equal(items["pair"][:, 1], -np.arange(400 * 256))


@needs_gpu
def test_the_pytorch_example():
    example = Path(__file__).parents[2] / "examples/pytorch/hits.py"
    assert b"each once, as NumPy confirms" in subprocess.check_output([sys.executable, example])
