"""Interleaves the waves of all launches, and the host's threads, in an order that a seed fixes.

Every workgroup is resident, and every wave that can run gets a turn in the end.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from random import Random

from . import launch
from .errors import FaultError, HangError
from .program import Program
from .wave import Device, State, Wave

# A thread of the host. It yields wherever a wave may run: true if it has more to do, and false if
# it is waiting, which ends its turn.
HostThread = Iterator[bool]

# The most instructions in a turn. Short turns find races, and long ones let a wave get far ahead.
TURNS = (1, 3, 10, 30, 100, 300)
# How likely a wave or a thread is to get the next turn. Each keeps one of these for its life.
WEIGHTS = (1, 2, 4)
# Kernels count as hung after this many instructions with no change to memory, or this many in all.
LONGEST_STALL, LONGEST_RUN = 50_000, 2_000_000


@dataclass(eq=False)
class Resident:
    wave: Wave
    program: Program
    workgroup: list[Wave]

    def place(self) -> str:
        """The kernel, and the last label before the next instruction."""
        labels = self.program.kernel.labels.items()
        passed = [label for label, line in labels if line <= self.wave.next_line]
        return " ".join([self.program.name, *passed[-1:]])


class Gpu:
    def __init__(self, seed: int) -> None:
        self.device = Device(Random(seed))
        self._weights: dict[Resident | HostThread, int] = {}

    def launch(self, program: Program, workgroups: int, threads: int, arguments: bytes) -> None:
        """Adds a grid, which starts at the next `run`."""
        for waves in launch.start(program, self.device, workgroups, threads, arguments):
            for wave in waves:
                self._weights[Resident(wave, program, waves)] = self.device.random.choice(WEIGHTS)

    def spawn(self, thread: HostThread) -> None:
        self._weights[thread] = self.device.random.choice(WEIGHTS)

    def is_busy(self) -> bool:
        """Whether any wave is left."""
        return any(isinstance(party, Resident) for party in self._weights)

    def run(self) -> None:
        """Runs until every wave and every thread of the host has ended."""
        device = self.device
        start = last_change = device.clock
        while self._weights:
            changes = device.memory.changes
            self._give_a_turn()
            if device.memory.changes != changes:
                last_change = device.clock
            if device.clock - last_change > LONGEST_STALL or device.clock - start > LONGEST_RUN:
                raise HangError(self._describe())

    def _give_a_turn(self) -> None:
        (party,) = self.device.random.choices(list(self._weights), list(self._weights.values()))
        length = self.device.random.choice(TURNS)
        if isinstance(party, Resident):
            goes_on = self._run_wave(party, length)
        else:
            goes_on = self._run_host(party, length)
        if not goes_on:
            del self._weights[party]

    def _run_wave(self, resident: Resident, length: int) -> bool:
        wave, steps = resident.wave, resident.program.steps
        if wave.state is State.ASLEEP:
            wave.state = State.RUNNING
        try:
            while length and wave.state is State.RUNNING:
                wave.next_line += 1
                steps[wave.next_line - 1](wave)
                self.device.clock += 1
                length -= 1
        except FaultError as error:
            text = resident.program.kernel.lines[wave.next_line - 1].text
            raise FaultError(f"{error}, at `{text}` in {resident.place()}") from error
        # A barrier does not wait for waves that have ended.
        left = [other for other in resident.workgroup if other.state is not State.ENDED]
        if all(other.state is State.AT_BARRIER for other in left):
            for other in left:
                other.state = State.RUNNING
        return wave.state is not State.ENDED

    def _run_host(self, thread: HostThread, length: int) -> bool:
        self.device.clock += 1
        try:
            while length and next(thread):
                length -= 1
        except StopIteration:
            return False
        return True

    def _describe(self) -> str:
        places = Counter(party.place() for party in self._weights if isinstance(party, Resident))
        waves = ", ".join(f"{count} in {place}" for place, count in places.items())
        return f"waves still run: {waves}" if places else "the host waits, but no wave is left"
