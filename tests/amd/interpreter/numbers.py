"""The types of operands, and the arithmetic that scalar and vector instructions share."""

import operator
import struct
from collections.abc import Callable
from dataclasses import dataclass

WORD = 0xFFFF_FFFF


@dataclass(frozen=True)
class Type:
    bits: int
    is_signed: bool

    def of(self, value: int) -> int:
        """Wraps `value` into this type's range."""
        value &= (1 << self.bits) - 1
        is_negative = self.is_signed and value >> self.bits - 1
        return value - (1 << self.bits) if is_negative else value

    def range(self) -> range:
        lowest = -(1 << self.bits - 1) if self.is_signed else 0
        return range(lowest, lowest + (1 << self.bits))


U16, U24, U32, U64 = (Type(bits, is_signed=False) for bits in (16, 24, 32, 64))
I16, I24, I32, I64 = (Type(bits, is_signed=True) for bits in (16, 24, 32, 64))
TYPES = {"u16": U16, "i16": I16, "u32": U32, "i32": I32, "u64": U64, "i64": I64}

COMPARISONS: dict[str, Callable[[int, int], bool]] = {
    "eq": operator.eq,
    "ne": operator.ne,
    "lg": operator.ne,
    "lt": operator.lt,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}


def lowest_one(value: int) -> int:
    """-1 if there is none."""
    return (value & -value).bit_length() - 1


def leading_zeros(word: int) -> int:
    """-1 if the word is zero."""
    return 32 - word.bit_length() if word else -1


def reverse_bits(word: int) -> int:
    return int(f"{word:032b}"[::-1], 2)


def as_float(word: int) -> float:
    (value,) = struct.unpack("<f", word.to_bytes(4, "little"))
    return float(value)


def float_bits(value: float) -> int:
    return int.from_bytes(struct.pack("<f", value), "little")
