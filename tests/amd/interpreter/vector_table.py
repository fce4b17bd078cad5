"""What each vector opcode computes for one lane. A result wraps when it is written."""

import math
import operator
from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum, auto

from .numbers import (
    COMPARISONS,
    I24,
    I32,
    I64,
    TYPES,
    U24,
    U32,
    U64,
    WORD,
    Type,
    as_float,
    float_bits,
    leading_zeros,
    lowest_one,
    reverse_bits,
)


class Special(Enum):
    # The lane's own bit of a mask in scalar registers.
    MASK_BIT = auto()
    # The mask of the lanes below this one. It has no operand, and comes last.
    LANES_BELOW = auto()


Source = Type | Special
BIT, BELOW = Special.MASK_BIT, Special.LANES_BELOW


@dataclass(frozen=True)
class Operation:
    function: Callable[..., int]
    sources: tuple[Source, ...]


def of(function: Callable[..., int], *sources: Source) -> Operation:
    return Operation(function, sources)


def reciprocal(word: int) -> int:
    """Rounded to nearest. The hardware's may be one unit off, which clang's division allows for."""
    return float_bits(1 / as_float(word) if as_float(word) else math.inf)


def multiply_add(a: int, b: int, c: int) -> int:
    """The product is not rounded. In clang's division it is exact, so unfused opcodes agree."""
    return float_bits(as_float(a) * as_float(b) + as_float(c))


OPERATIONS = {
    "v_mov_b32": of(lambda a: a, U32),
    "v_mov_b64": of(lambda a: a, U64),
    "v_cndmask_b32": of(lambda a, b, bit: b if bit else a, U32, U32, BIT),
    # Bits.
    "v_not_b32": of(operator.invert, U32),
    "v_and_b32": of(operator.and_, U32, U32),
    "v_or_b32": of(operator.or_, U32, U32),
    "v_xor_b32": of(operator.xor, U32, U32),
    "v_or3_b32": of(lambda a, b, c: a | b | c, U32, U32, U32),
    "v_and_or_b32": of(lambda a, b, c: a & b | c, U32, U32, U32),
    "v_bfi_b32": of(lambda mask, a, b: mask & a | ~mask & b, U32, U32, U32),
    "v_bfe_u32": of(lambda a, at, bits: a >> at % 32 & (1 << bits % 32) - 1, U32, U32, U32),
    "v_bfrev_b32": of(reverse_bits, U32),
    "v_ffbl_b32": of(lowest_one, U32),
    "v_ctz_i32_b32": of(lowest_one, U32),
    "v_ffbh_u32": of(leading_zeros, U32),
    "v_clz_i32_u32": of(leading_zeros, U32),
    "v_bcnt_u32_b32": of(lambda a, b: a.bit_count() + b, U32, U32),
    "v_mbcnt_lo_u32_b32": of(lambda a, b, below: (a & below).bit_count() + b, U32, U32, BELOW),
    "v_mbcnt_hi_u32_b32": of(
        lambda a, b, below: (a & below >> 32).bit_count() + b, U32, U32, BELOW
    ),
    # Shifts.
    "v_lshlrev_b32": of(lambda by, a: a << by % 32, U32, U32),
    "v_lshlrev_b64": of(lambda by, a: a << by % 64, U32, U64),
    "v_lshrrev_b32": of(lambda by, a: a >> by % 32, U32, U32),
    "v_lshrrev_b64": of(lambda by, a: a >> by % 64, U32, U64),
    "v_ashrrev_i32": of(lambda by, a: a >> by % 32, U32, I32),
    "v_alignbit_b32": of(lambda high, low, by: (high << 32 | low) >> by % 32, U32, U32, U32),
    "v_lshl_or_b32": of(lambda a, by, b: a << by % 32 | b, U32, U32, U32),
    "v_lshl_add_u32": of(lambda a, by, b: (a << by % 32) + b, U32, U32, U32),
    "v_lshl_add_u64": of(lambda a, by, b: (a << by % 8) + b, U64, U32, U64),
    "v_add_lshl_u32": of(lambda a, b, by: (a + b) << by % 32, U32, U32, U32),
    # Integers. The names with `nc` are those of gfx10 and later.
    "v_add_u32": of(operator.add, U32, U32),
    "v_add_nc_u32": of(operator.add, U32, U32),
    "v_sub_u32": of(operator.sub, U32, U32),
    "v_sub_nc_u32": of(operator.sub, U32, U32),
    "v_subrev_u32": of(lambda a, b: b - a, U32, U32),
    "v_subrev_nc_u32": of(lambda a, b: b - a, U32, U32),
    "v_add3_u32": of(lambda a, b, c: a + b + c, U32, U32, U32),
    "v_xad_u32": of(lambda a, b, c: (a ^ b) + c, U32, U32, U32),
    "v_min_u32": of(min, U32, U32),
    "v_max_u32": of(max, U32, U32),
    "v_mul_lo_u32": of(operator.mul, U32, U32),
    "v_mul_hi_u32": of(lambda a, b: a * b >> 32, U32, U32),
    "v_mul_u32_u24": of(operator.mul, U24, U24),
    "v_mul_hi_u32_u24": of(lambda a, b: a * b >> 32, U24, U24),
    "v_mad_u32_u24": of(lambda a, b, c: a * b + c, U24, U24, U32),
    "v_mad_i32_i24": of(lambda a, b, c: a * b + c, I24, I24, I32),
    # Floats, with which clang divides integers.
    "v_cvt_f32_u32": of(lambda a: float_bits(float(a)), U32),
    "v_cvt_u32_f32": of(lambda a: int(max(0, min(as_float(a), WORD))), U32),
    "v_mul_f32": of(lambda a, b: float_bits(as_float(a) * as_float(b)), U32, U32),
    "v_madmk_f32": of(multiply_add, U32, U32, U32),
    "v_trunc_f32": of(lambda a: float_bits(math.modf(as_float(a))[1]), U32),
    "v_rcp_f32": of(reciprocal, U32),
    "v_rcp_iflag_f32": of(reciprocal, U32),
}

# The destination of these is also their last source.
UPDATES = dict.fromkeys(["v_mac_f32", "v_fmac_f32"], of(multiply_add, U32, U32, U32))

# These have a second destination: the mask of the lanes whose result did not fit its type.
WITH_CARRY = {
    "v_add_co_u32": (U32, of(operator.add, U32, U32)),
    "v_sub_co_u32": (U32, of(operator.sub, U32, U32)),
    "v_subrev_co_u32": (U32, of(lambda a, b: b - a, U32, U32)),
    "v_addc_co_u32": (U32, of(lambda a, b, carry: a + b + carry, U32, U32, BIT)),
    "v_add_co_ci_u32": (U32, of(lambda a, b, carry: a + b + carry, U32, U32, BIT)),
    "v_subb_co_u32": (U32, of(lambda a, b, borrow: a - b - borrow, U32, U32, BIT)),
    "v_sub_co_ci_u32": (U32, of(lambda a, b, borrow: a - b - borrow, U32, U32, BIT)),
    "v_subbrev_co_u32": (U32, of(lambda a, b, borrow: b - a - borrow, U32, U32, BIT)),
    "v_subrev_co_ci_u32": (U32, of(lambda a, b, borrow: b - a - borrow, U32, U32, BIT)),
    "v_mad_u64_u32": (U64, of(lambda a, b, c: a * b + c, U32, U32, U64)),
    "v_mad_i64_i32": (I64, of(lambda a, b, c: a * b + c, I32, I32, I64)),
}

# By what follows `v_cmp_` or `v_cmpx_`.
TESTS = {
    f"{name}_{suffix}": of(function, kind, kind)
    for name, function in COMPARISONS.items()
    for suffix, kind in TYPES.items()
}
