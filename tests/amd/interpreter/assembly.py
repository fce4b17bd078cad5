"""Parses what `clang -S` writes. It knows the syntax, and no opcode's meaning."""

import re
import struct
from dataclasses import dataclass

from .errors import UnsupportedError


@dataclass(frozen=True)
class Scalar:
    """`size` scalar registers in a row, the lowest bits first."""

    first: int
    size: int


@dataclass(frozen=True)
class Vector:
    """`size` vector registers in a row, the lowest bits first."""

    first: int
    size: int


@dataclass(frozen=True)
class Constant:
    value: int
    # One that is written as a float, such as 2.0, is a double to an operand of 64 bits.
    as_double: int | None = None


@dataclass(frozen=True)
class Symbol:
    """A label, or the name of a message or a counter."""

    name: str


Operand = Scalar | Vector | Constant | Symbol

VCC, M0, EXEC = 106, 124, 126
NAMED_OPERANDS: dict[str, Operand] = {
    "vcc": Scalar(VCC, 2),
    "vcc_lo": Scalar(VCC, 1),
    "vcc_hi": Scalar(VCC + 1, 1),
    "exec": Scalar(EXEC, 2),
    "exec_lo": Scalar(EXEC, 1),
    "exec_hi": Scalar(EXEC + 1, 1),
    "m0": Scalar(M0, 1),
    "null": Constant(0),
    "off": Constant(0),
}
CACHE_FLAGS = {"glc", "slc", "dlc", "sc0", "sc1", "nt"}


def at_width(operand: Operand, bits: int) -> Operand:
    if isinstance(operand, Constant) and operand.as_double is not None and bits == 64:
        return Constant(operand.as_double)
    return operand


@dataclass(frozen=True)
class Instruction:
    opcode: str
    operands: tuple[Operand, ...]
    # Such as `offset:8`.
    modifiers: dict[str, str]

    def allow_modifiers(self, *names: str) -> None:
        if unknown := self.modifiers.keys() - names:
            raise UnsupportedError(f"unknown modifier {min(unknown)}")


@dataclass(frozen=True)
class Line:
    """One instruction, or two that gfx11 issues together."""

    text: str
    instructions: tuple[Instruction, ...]


@dataclass(frozen=True)
class Kernel:
    lines: tuple[Line, ...]
    # The index of the line that each label stands before.
    labels: dict[str, int]
    # The `.amdhsa_` directives, without that prefix.
    descriptor: dict[str, int]

    @property
    def wave_width(self) -> int:
        return 32 if self.descriptor.get("wavefront_size32") else 64


def parse(text: str) -> dict[str, Kernel]:
    """Finds every kernel, by name."""
    kernels = re.finditer(
        r"^(\w+):[^\n]*; @\1\n(.*?)\.amdhsa_kernel \1\n(.*?)\.end_amdhsa_kernel",
        text,
        re.DOTALL | re.MULTILINE,
    )
    return {kernel[1]: parse_kernel(kernel[2], kernel[3]) for kernel in kernels}


def parse_kernel(code: str, directives: str) -> Kernel:
    lines: list[Line] = []
    labels: dict[str, int] = {}
    for line in code.splitlines():
        text = line.partition(";")[0].strip()
        if text.endswith(":"):
            labels[text.removesuffix(":")] = len(lines)
        elif text and not text.startswith((".section", ".p2align")):
            lines.append(Line(text, tuple(map(parse_instruction, text.split("::")))))
    descriptor = re.findall(r"\.amdhsa_(\w+) (\d+)$", directives, re.MULTILINE)
    return Kernel(tuple(lines), labels, {name: int(value) for name, value in descriptor})


def parse_instruction(text: str) -> Instruction:
    opcode, *words = text.replace(", ", " ").split()
    operands: list[Operand] = []
    modifiers: dict[str, str] = {}
    for word in words:
        if modifier := re.fullmatch(r"(\w+):(.+)", word):
            modifiers[modifier[1]] = modifier[2]
        elif word not in CACHE_FLAGS:
            operands.append(parse_operand(word))
    # These suffixes name an encoding, and do not change the meaning.
    return Instruction(re.sub(r"_(e32|e64|sdwa)$", "", opcode), tuple(operands), modifiers)


def parse_operand(word: str) -> Operand:
    if registers := re.fullmatch(r"([sv])\[?(\d+)(?::(\d+)\])?", word):
        file, first, last = registers[1], int(registers[2]), int(registers[3] or registers[2])
        return (Scalar if file == "s" else Vector)(first, last - first + 1)
    if re.fullmatch(r"-?\d+|0x[0-9a-f]+", word):
        return Constant(int(word, 0))
    if re.fullmatch(r"-?\d+\.\d+", word):
        single, double = (struct.pack(form, float(word)) for form in ("<f", "<d"))
        return Constant(int.from_bytes(single, "little"), int.from_bytes(double, "little"))
    return NAMED_OPERANDS.get(word, Symbol(word))
