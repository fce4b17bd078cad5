"""What a launch's calls returned. kernels/job.hpp writes it."""

import struct
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import IntEnum

from interpreter.memory import Block

from .grid import Grid

RECORD = struct.Struct("<2IQ4Q")
# The items that a lane moves in a call with an array.
SEVERAL = 4


class WrongError(Exception):
    """The kernels finished with a wrong result."""


def expect(is_true: bool, claim: str) -> None:
    if not is_true:
        raise WrongError(f"expected that {claim}")


class Status(IntEnum):
    OK = 0
    FULL = 1
    EMPTY = 2
    BUSY = 3
    CLOSED = 4
    ABORTED = 5
    TOO_WIDE = 6
    WRONG_ITEM = 7
    TIMED_OUT = 8


@dataclass(frozen=True)
class Call:
    """What one call gave one lane."""

    id: int
    thread: int
    status: Status
    count: int
    position: int
    values: Sequence[int]

    def item(self, k: int = 0) -> int:
        """The `k`th item that this call had to push."""
        return (self.id * SEVERAL + k) * 0x1_0000_0001


@dataclass(frozen=True)
class Log:
    grid: Grid
    first_id: int
    records: Block

    def groups(self) -> list[list[Call]]:
        return [[self._read(*member) for member in group] for group in self.grid.groups()]

    def calls(self) -> list[Call]:
        return [call for group in self.groups() for call in group]

    def statuses(self) -> set[Status]:
        return {call.status for call in self.calls()}

    def pushed(self) -> dict[int, int]:
        """The items that went in, by position."""
        return self._striped(Call.item)

    def popped(self) -> dict[int, int]:
        """The items that came out, by position."""
        return self._striped(lambda call, k: call.values[k])

    def expect_only(self, *allowed: Status) -> None:
        others = ", ".join(status.name for status in self.statuses() - set(allowed))
        expect(not others, f"no call gives {others}")

    def _read(self, thread: int, index: int) -> Call:
        record = RECORD.unpack_from(self.records.contents, index * RECORD.size)
        status, count, position, *values = record
        expect(status < len(Status), "every call records its outcome")
        return Call(self.first_id + index, thread, Status(status), count, position, values)

    def _striped(self, item: Callable[[Call, int], int]) -> dict[int, int]:
        items: dict[int, int] = {}
        for group in self.groups():
            # The first items of all members come before their second ones.
            moved = [(call, k) for k in range(SEVERAL) for call in group if k < call.count]
            if not moved:
                continue
            first = max(call.position for call in group) - len(moved) + 1
            for position, (call, k) in enumerate(moved, first):
                expect(position not in items, "no position is given out twice")
                is_last = k == call.count - 1
                expect(
                    position == call.position or not is_last, "a group's items are in rank order"
                )
                items[position] = item(call, k)
        return items
