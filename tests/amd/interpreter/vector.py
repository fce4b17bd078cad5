"""Instructions that each active lane runs on its own registers, and those that cross lanes."""

from collections.abc import Callable, Sequence

from .assembly import VCC, Constant, Instruction, Operand, Scalar, Vector, at_width
from .errors import UnsupportedError
from .numbers import WORD, Type
from .vector_table import OPERATIONS, TESTS, UPDATES, WITH_CARRY, Operation, Source, Special
from .wave import Step, Wave, mask_of

# Gives a value for each of some lanes.
Values = Callable[[Wave, Sequence[int]], list[int]]

# The shift and the mask of each part of a register that an SDWA instruction can select.
PARTS = {
    "DWORD": (0, WORD),
    **{f"WORD_{index}": (16 * index, 0xFFFF) for index in range(2)},
    **{f"BYTE_{index}": (8 * index, 0xFF) for index in range(4)},
}


def decode(instruction: Instruction) -> Step | None:
    opcode, operands = instruction.opcode, instruction.operands
    if opcode in OPERATIONS:
        return assign([(operands[0], results(OPERATIONS[opcode], instruction, operands[1:]))])
    if opcode in UPDATES:
        sources = [*operands[1:], operands[0]]
        return assign([(operands[0], results(UPDATES[opcode], instruction, sources))])
    if opcode in WITH_CARRY:
        kind, operation = WITH_CARRY[opcode]
        values = results(operation, instruction, operands[2:])
        return assign_with_carry(operands[0], operands[1], kind, values)
    if test := TESTS.get(opcode.removeprefix("v_cmp_")):
        return compare(operands[0], results(test, instruction, operands[1:]))
    if test := TESTS.get(opcode.removeprefix("v_cmpx_")):
        return compare(None, results(test, instruction, operands))
    if opcode == "v_pk_mov_b32":
        return move_pair(instruction)
    if opcode == "v_readfirstlane_b32":
        return read_lane(operands[0], operands[1], lambda wave: min(wave.active_lanes(), default=0))
    if opcode == "v_readlane_b32":
        return read_lane(operands[0], operands[1], lambda wave: wave.read(operands[2]))
    if opcode == "v_writelane_b32":
        return write_lane(*operands)
    return None


def decode_dual(instructions: Sequence[Instruction]) -> Step | None:
    """Two instructions that both read their sources before either writes."""
    assignments = []
    for instruction in instructions:
        opcode = instruction.opcode.replace("v_dual_", "v_")
        if opcode not in OPERATIONS:
            return None
        destination, *sources = instruction.operands
        if opcode == "v_cndmask_b32":
            sources.append(Scalar(VCC, 1))
        assignments.append((destination, results(OPERATIONS[opcode], instruction, sources)))
    return assign(assignments)


def results(operation: Operation, instruction: Instruction, operands: Sequence[Operand]) -> Values:
    instruction.allow_modifiers("src0_sel", "src1_sel", "dst_sel", "dst_unused")
    if instruction.modifiers.get("dst_sel", "DWORD") != "DWORD":
        raise UnsupportedError("a write to part of a register")
    if Special.LANES_BELOW in operation.sources:
        operands = [*operands, Constant(0)]
    sources = [
        source(kind, operand, instruction.modifiers.get(f"src{index}_sel"))
        for index, (kind, operand) in enumerate(zip(operation.sources, operands, strict=True))
    ]
    return lambda wave, lanes: list(map(operation.function, *[get(wave, lanes) for get in sources]))


def source(kind: Source, operand: Operand, part: str | None) -> Values:
    if kind is Special.LANES_BELOW:
        return lambda _, lanes: [(1 << lane) - 1 for lane in lanes]
    if kind is Special.MASK_BIT:
        return lambda wave, lanes: bits_of(wave.read(operand), lanes)
    operand = at_width(operand, kind.bits)
    if part:
        shift, mask = PARTS[part]
        return lambda wave, lanes: [
            kind.of(value >> shift & mask) for value in wave.read_lanes(operand, lanes)
        ]
    if isinstance(operand, Constant):
        constant = [kind.of(operand.value)]
        return lambda _, lanes: constant * len(lanes)
    if isinstance(operand, Vector) and kind == Type(32 * operand.size, is_signed=False):
        return lambda wave, lanes: wave.read_lanes(operand, lanes)
    return lambda wave, lanes: list(map(kind.of, wave.read_lanes(operand, lanes)))


def bits_of(mask: int, lanes: Sequence[int]) -> list[int]:
    return [mask >> lane & 1 for lane in lanes]


def assign(assignments: Sequence[tuple[Operand, Values]]) -> Step:
    def step(wave: Wave) -> None:
        lanes = wave.active_lanes()
        for destination, values in [(to, get(wave, lanes)) for to, get in assignments]:
            wave.write_lanes(destination, lanes, values)

    return step


def assign_with_carry(destination: Operand, carries: Operand, kind: Type, get: Values) -> Step:
    fits = kind.range()

    def step(wave: Wave) -> None:
        lanes = wave.active_lanes()
        values = get(wave, lanes)
        wave.write_lanes(destination, lanes, values)
        wave.write(carries, mask_of(lanes, [value not in fits for value in values]))

    return step


def compare(destination: Operand | None, votes: Values) -> Step:
    """An inactive lane's bit is zero. With no destination, the mask goes to `exec`."""

    def step(wave: Wave) -> None:
        lanes = wave.active_lanes()
        wave.write(destination or wave.exec, mask_of(lanes, votes(wave, lanes)))

    return step


def move_pair(instruction: Instruction) -> Step:
    """Joins a word of each source. Their low words, unless `op_sel` picks the high."""
    instruction.allow_modifiers("op_sel")
    destination, *operands = instruction.operands
    picks = instruction.modifiers.get("op_sel", "[0,0]").strip("[]").split(",")
    low, high = (32 * int(pick) for pick in picks)

    def pairs(wave: Wave, lanes: Sequence[int]) -> list[int]:
        firsts, seconds = (wave.read_lanes(operand, lanes) for operand in operands)
        return [a >> low & WORD | (b >> high & WORD) << 32 for a, b in zip(firsts, seconds)]

    return assign([(destination, pairs)])


def read_lane(destination: Operand, vector: Operand, lane: Callable[[Wave], int]) -> Step:
    return lambda wave: wave.write(destination, *wave.read_lanes(vector, [lane(wave) % wave.width]))


def write_lane(vector: Operand, value: Operand, lane: Operand) -> Step:
    return lambda wave: wave.write_lanes(vector, [wave.read(lane) % wave.width], [wave.read(value)])
