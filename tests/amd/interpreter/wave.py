"""A wave's registers. Its lanes share one program counter, and `exec` says which of them act."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from functools import lru_cache
from random import Random

from .assembly import EXEC, VCC, Constant, Operand, Scalar, Vector
from .errors import UnsupportedError
from .memory import Block, Memory
from .numbers import WORD

# What a register holds until it is written.
JUNK = 0xBAAD_F00D


class State(Enum):
    RUNNING = auto()
    ASLEEP = auto()
    AT_BARRIER = auto()
    ENDED = auto()


@dataclass
class Device:
    """What all waves share."""

    random: Random
    memory: Memory = field(default_factory=Memory)
    # The number of instructions that all waves have run. It also serves as the real-time counter.
    clock: int = 0


class Wave:
    def __init__(self, width: int, device: Device, shared_memory: Block) -> None:
        self.width = width
        self.device = device
        self.shared_memory = shared_memory
        self.state = State.RUNNING
        self.next_line = 0
        # The scalar condition code.
        self.scc = False
        self.exec = Scalar(EXEC, width // 32)
        self.vcc = Scalar(VCC, width // 32)
        self.scalars = [JUNK] * 128
        self.vectors = [[JUNK] * width for _ in range(256)]

    def read(self, operand: Operand) -> int:
        """A value that is the same for the whole wave."""
        if isinstance(operand, Constant):
            return operand.value
        if not isinstance(operand, Scalar):
            raise UnsupportedError(f"{operand} is read as a scalar")
        value = self.scalars[operand.first]
        for word in range(1, operand.size):
            value |= self.scalars[operand.first + word] << 32 * word
        return value

    def write(self, operand: Operand, value: int) -> None:
        if isinstance(operand, Scalar):
            for word in range(operand.size):
                self.scalars[operand.first + word] = value >> 32 * word & WORD
        elif operand != Constant(0):  # The register `null` discards what is written to it.
            raise UnsupportedError(f"{operand} is written as a scalar")

    def active_lanes(self) -> Sequence[int]:
        return lanes_of(self.read(self.exec))

    def read_lanes(self, operand: Operand, lanes: Sequence[int]) -> list[int]:
        if not isinstance(operand, Vector):
            return [self.read(operand)] * len(lanes)
        register = self.vectors[operand.first]
        values = [register[lane] for lane in lanes]
        for word in range(1, operand.size):
            register, shift = self.vectors[operand.first + word], 32 * word
            values = [low | register[lane] << shift for low, lane in zip(values, lanes)]
        return values

    def write_lanes(self, operand: Operand, lanes: Sequence[int], values: Sequence[int]) -> None:
        if not isinstance(operand, Vector):
            raise UnsupportedError(f"{operand} is written as a vector")
        for word in range(operand.size):
            register, shift = self.vectors[operand.first + word], 32 * word
            for lane, value in zip(lanes, values):
                register[lane] = value >> shift & WORD


# What one line of assembly does.
Step = Callable[[Wave], None]


@lru_cache(maxsize=4096)
def lanes_of(mask: int) -> Sequence[int]:
    return tuple(lane for lane in range(64) if mask >> lane & 1)


def mask_of(lanes: Sequence[int], votes: Iterable[int]) -> int:
    return sum(1 << lane for lane, vote in zip(lanes, votes) if vote)
