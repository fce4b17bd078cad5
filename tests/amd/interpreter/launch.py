"""Starts the waves of a one-dimensional grid, with the registers that the HSA ABI promises them."""

import struct

from .assembly import Scalar, Vector
from .errors import UnsupportedError
from .memory import Block
from .program import Program
from .wave import Device, Wave


def start(
    program: Program, device: Device, workgroups: int, threads: int, arguments: bytes
) -> list[list[Wave]]:
    """Returns the waves of each workgroup. The size of `arguments` is a multiple of 8."""
    descriptor, width = program.kernel.descriptor, program.kernel.wave_width
    for name in ("user_sgpr_dispatch_ptr", "user_sgpr_queue_ptr", "private_segment_fixed_size"):
        if descriptor[name]:
            raise UnsupportedError(f"{program.name} needs .amdhsa_{name}")
    # The grid's and the workgroup's sizes are hidden after the kernel's own arguments.
    hidden = struct.pack("<3I3H", workgroups, 1, 1, threads, 1, 1)
    segment = device.memory.allocate((arguments + hidden).ljust(descriptor["kernarg_size"], b"\0"))
    segment_register = Scalar(4 * descriptor.get("user_sgpr_private_segment_buffer", 0), 2)

    def start_wave(workgroup: int, first_thread: int, shared_memory: Block) -> Wave:
        wave = Wave(width, device, shared_memory)
        lanes = range(min(width, threads - first_thread))
        wave.write(wave.exec, (1 << len(lanes)) - 1)
        wave.write(segment_register, segment.address)
        # Each id has an x, a y and a z, of which the last two are zero.
        wave.write(Scalar(descriptor["user_sgpr_count"], 3), workgroup)
        wave.write_lanes(Vector(0, 3), lanes, [first_thread + lane for lane in lanes])
        return wave

    def start_workgroup(workgroup: int) -> list[Wave]:
        shared = Block(0, device.random.randbytes(descriptor["group_segment_fixed_size"]))
        return [start_wave(workgroup, first, shared) for first in range(0, threads, width)]

    return [start_workgroup(workgroup) for workgroup in range(workgroups)]
