"""Decodes every line of every kernel, so that an unknown one fails even if it never runs."""

from collections.abc import Sequence
from dataclasses import dataclass

from . import access, assembly, control, scalar, vector
from .assembly import Instruction, Kernel, Line, Symbol
from .errors import UnsupportedError
from .wave import Step


@dataclass(frozen=True)
class Program:
    name: str
    kernel: Kernel
    # One for each of the kernel's lines.
    steps: tuple[Step, ...]


def load(text: str) -> dict[str, Program]:
    """The kernels in clang's output, by name."""
    return {
        name: Program(name, kernel, tuple(decode(line, kernel.labels) for line in kernel.lines))
        for name, kernel in assembly.parse(text).items()
    }


def decode(line: Line, labels: dict[str, int]) -> Step:
    try:
        return find_step(line.instructions, labels)
    except UnsupportedError as error:
        raise UnsupportedError(f"{error}, in `{line.text}`") from error


def find_step(instructions: Sequence[Instruction], labels: dict[str, int]) -> Step:
    first, *others = instructions
    if step := control.decode(first, labels):
        return step
    for operand in (operand for each in instructions for operand in each.operands):
        if isinstance(operand, Symbol):
            raise UnsupportedError(f"unknown operand {operand.name}")
    if others:
        step = vector.decode_dual(instructions)
    else:
        step = vector.decode(first) or scalar.decode(first) or access.decode(first)
    if step is None:
        raise UnsupportedError("unknown opcode")
    return step
