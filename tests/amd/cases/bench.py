"""Launches the kernels of one case. kernels/job.hpp is the other side."""

import struct
from collections.abc import Callable
from enum import IntEnum

from interpreter.gpu import Gpu, HostThread
from interpreter.program import Program

from .grid import Grid, Group, Pattern, plan
from .log import RECORD, Log

JOB = struct.Struct("<4Q4IQ")
# More laps would only make a case slow.
MOST_LAPS = 16


class Timeout(IntEnum):
    """How long a call with a deadline may wait, in nanoseconds. An instruction takes 10 or 40."""

    SHORT = 20_000
    ENDLESS = 10**12


class Bench:
    """A GPU with the memory of one handle, and a grid that suits the kind of group."""

    def __init__(self, programs: dict[str, Program], group: Group, seed: int) -> None:
        self.gpu = Gpu(seed)
        self.random = self.gpu.device.random
        self.wave_width = next(iter(programs.values())).kernel.wave_width
        # Seeds take the patterns in turn.
        pattern = list(Pattern)[seed % len(Pattern)]
        self.grid = plan(group, pattern, self.wave_width, self.random)
        self.device, self.host = (self.gpu.device.memory.allocate(bytes(1 << 16)) for _ in range(2))
        # The number of slots, buffers or pages, and the cells in a buffer. Each case sets its own.
        self.capacity = 0
        self.width = 0
        self._programs = programs
        self._next_id = 1

    def lanes(self, threads: int = 1, calls: int = 1) -> Grid:
        """A workgroup whose threads each act alone."""
        return Grid(Group.LANE, self.wave_width, threads, [calls] * threads)

    def largest_group(self) -> int:
        return max(map(len, self.grid.groups()))

    def launch(
        self, name: str, grid: Grid | None = None, timeout: Timeout = Timeout.ENDLESS
    ) -> Log:
        """Adds a kernel to the next `run`: its form for the grid's kind of group, if it has one."""
        grid = grid or self.grid
        memory = self.gpu.device.memory
        most = max(grid.calls)
        calls = memory.allocate(struct.pack(f"<{len(grid.calls)}I", *grid.calls))
        records = memory.allocate(b"\xff" * (len(grid.calls) * most * RECORD.size))
        addresses = (block.address for block in (self.device, self.host, calls, records))
        job = JOB.pack(*addresses, most, self._next_id, self.capacity, self.width, timeout)
        program = self._programs.get(name) or self._programs[f"{name}_{grid.group.value}"]
        self.gpu.launch(program, len(grid.calls) // grid.threads, grid.threads, job)
        log = Log(grid, self._next_id, records)
        self._next_id += len(grid.calls) * most
        return log

    def size_ring(self, groups: int, each: int = 1) -> None:
        """Makes room for that many groups with `each` items a lane, and little more.

        So the ring fills and goes round, and where each lane is a group, one wave does not fit.
        """
        lanes = max(groups * self.largest_group(), sum(self.grid.calls) // MOST_LAPS)
        self.capacity = 1 << (each * lanes - 1).bit_length()

    def run(self) -> None:
        self.gpu.run()

    def later(self, action: Callable[[], object]) -> None:
        """Has the host act at some point of the next `run`, or at its end."""

        def thread() -> HostThread:
            moment = self.gpu.device.clock + self.random.randrange(3000)
            while self.gpu.device.clock < moment and self.gpu.is_busy():
                yield False
            action()

        self.gpu.spawn(thread())
