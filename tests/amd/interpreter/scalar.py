"""Arithmetic that a wave does once, whichever of its lanes are active."""

import operator
from collections.abc import Callable
from dataclasses import dataclass

from .assembly import Constant, Instruction, Operand, at_width
from .numbers import (
    COMPARISONS,
    I16,
    I32,
    TYPES,
    U32,
    U64,
    Type,
    leading_zeros,
    lowest_one,
    reverse_bits,
)
from .wave import Step, Wave


@dataclass(frozen=True)
class Operation:
    function: Callable[..., int]
    sources: tuple[Type, ...]
    # The new condition code, given the result before it wraps. None leaves the code as it is.
    condition: Callable[[int], bool] | None = None
    # Whether the condition code is one more source.
    reads_scc: bool = False


def leaves(kind: Type) -> Callable[[int], bool]:
    """A carry, a borrow or an overflow."""
    return lambda result: kind.of(result) != result


def is_not_zero(kind: Type) -> Callable[[int], bool]:
    return lambda result: kind.of(result) != 0


LOGIC: dict[str, Callable[[int, int], int]] = {
    "and": operator.and_,
    "or": operator.or_,
    "xor": operator.xor,
    "andn2": lambda a, b: a & ~b,
    "and_not1": lambda a, b: a & ~b,
    "orn2": lambda a, b: a | ~b,
    "or_not1": lambda a, b: a | ~b,
}


def bit_operations(kind: Type) -> dict[str, Operation]:
    """Those that exist for both 32 and 64 bits."""
    one, two, nonzero = (kind,), (kind, kind), is_not_zero(kind)
    operations = {
        **{name: Operation(function, two, nonzero) for name, function in LOGIC.items()},
        "mov": Operation(lambda a: a, one),
        "not": Operation(operator.invert, one, nonzero),
        "lshl": Operation(lambda a, by: a << by % kind.bits, (kind, U32), nonzero),
        "lshr": Operation(lambda a, by: a >> by % kind.bits, (kind, U32), nonzero),
        "cselect": Operation(lambda a, b, scc: a if scc else b, two, reads_scc=True),
        "bcnt1_i32": Operation(int.bit_count, one, nonzero),
        "ff1_i32": Operation(lowest_one, one),
        "ctz_i32": Operation(lowest_one, one),
    }
    return {f"s_{name}_b{kind.bits}": operation for name, operation in operations.items()}


OPERATIONS = {
    **bit_operations(U32),
    **bit_operations(U64),
    "s_movk_i32": Operation(lambda a: a, (I16,)),
    "s_add_u32": Operation(operator.add, (U32, U32), leaves(U32)),
    "s_add_i32": Operation(operator.add, (I32, I32), leaves(I32)),
    "s_addc_u32": Operation(lambda a, b, scc: a + b + scc, (U32, U32), leaves(U32), reads_scc=True),
    "s_sub_u32": Operation(operator.sub, (U32, U32), leaves(U32)),
    "s_sub_i32": Operation(operator.sub, (I32, I32), leaves(I32)),
    "s_subb_u32": Operation(lambda a, b, scc: a - b - scc, (U32, U32), leaves(U32), reads_scc=True),
    "s_mul_i32": Operation(operator.mul, (I32, I32)),
    "s_mul_hi_u32": Operation(lambda a, b: a * b >> 32, (U32, U32)),
    "s_mul_hi_i32": Operation(lambda a, b: a * b >> 32, (I32, I32)),
    "s_brev_b32": Operation(reverse_bits, (U32,)),
    "s_flbit_i32_b32": Operation(leading_zeros, (U32,)),
    "s_clz_i32_u32": Operation(leading_zeros, (U32,)),
}

# The destination of these is also their first source.
UPDATES = {
    "s_addk_i32": Operation(operator.add, (I32, I16), leaves(I32)),
    "s_mulk_i32": Operation(operator.mul, (I32, I16)),
    "s_bitset0_b32": Operation(lambda a, bit: a & ~(1 << bit % 32), (U32, U32)),
    "s_bitset1_b32": Operation(lambda a, bit: a | 1 << bit % 32, (U32, U32)),
}

# These have no destination but the condition code.
TESTS = {
    "s_bitcmp0_b32": Operation(lambda a, bit: ~a >> bit % 32 & 1, (U32, U32), bool),
    "s_bitcmp1_b32": Operation(lambda a, bit: a >> bit % 32 & 1, (U32, U32), bool),
    **{
        f"s_{form}_{name}_{first}": Operation(function, (TYPES[first], TYPES[second]), bool)
        for name, function in COMPARISONS.items()
        for form, first, second in [
            ("cmp", "u32", "u32"),
            ("cmp", "i32", "i32"),
            ("cmp", "u64", "u64"),
            ("cmpk", "u32", "u16"),
            ("cmpk", "i32", "i16"),
        ]
    },
}

# These save `exec` in their destination, and combine their source with it. Branches are made so.
SAVES_OF_EXEC = {
    f"s_{name}_saveexec_b{bits}": function for name, function in LOGIC.items() for bits in (32, 64)
}


def decode(instruction: Instruction) -> Step | None:
    opcode, operands = instruction.opcode, instruction.operands
    if opcode in OPERATIONS:
        return compute(OPERATIONS[opcode], operands[0], operands[1:])
    if opcode in UPDATES:
        return compute(UPDATES[opcode], operands[0], operands)
    if opcode in TESTS:
        return compute(TESTS[opcode], Constant(0), operands)
    if opcode in SAVES_OF_EXEC:
        return save_exec(SAVES_OF_EXEC[opcode], *operands)
    return None


def compute(operation: Operation, destination: Operand, operands: tuple[Operand, ...]) -> Step:
    sources = [
        (kind, at_width(operand, kind.bits))
        for kind, operand in zip(operation.sources, operands, strict=True)
    ]

    def step(wave: Wave) -> None:
        values = [kind.of(wave.read(operand)) for kind, operand in sources]
        if operation.reads_scc:
            values.append(wave.scc)
        result = operation.function(*values)
        wave.write(destination, result)
        if operation.condition:
            wave.scc = operation.condition(result)

    return step


def save_exec(combine: Callable[[int, int], int], saved: Operand, source: Operand) -> Step:
    def step(wave: Wave) -> None:
        before = wave.read(wave.exec)
        wave.write(wave.exec, combine(wave.read(source), before))
        wave.write(saved, before)
        wave.scc = wave.read(wave.exec) != 0

    return step
