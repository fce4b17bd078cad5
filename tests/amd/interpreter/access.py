"""Instructions that reach global memory, or a workgroup's shared memory."""

import operator
from collections.abc import Callable, Sequence

from .assembly import Constant, Instruction, Operand
from .errors import FaultError
from .memory import Block, Memory
from .numbers import U32, U64
from .wave import Step, Wave

# The bytes that each suffix of a load or a store moves. Those with bits are gfx11's.
SIZES = {
    **{"dword": 4, "dwordx2": 8, "dwordx3": 12, "dwordx4": 16, "dwordx8": 32, "dwordx16": 64},
    **{"b32": 4, "b64": 8, "b96": 12, "b128": 16, "b256": 32, "b512": 64},
}

# The new value of a word, from the old one and the lane's data.
Update = Callable[[int, int], int]


def compare_and_swap(old: int, data: int) -> int:
    """The data has the new value in its low half, and the expected one in its high half."""
    return data if old == data >> 64 else old


# The size and the update, by what follows `global_atomic_`: up to gfx10, and then on gfx11.
ATOMICS: dict[str, tuple[int, Update]] = {
    **dict.fromkeys(["add", "add_u32"], (4, operator.add)),
    **dict.fromkeys(["add_x2", "add_u64"], (8, operator.add)),
    **dict.fromkeys(["sub", "sub_u32"], (4, operator.sub)),
    **dict.fromkeys(["sub_x2", "sub_u64"], (8, operator.sub)),
    **dict.fromkeys(["and", "and_b32"], (4, operator.and_)),
    **dict.fromkeys(["and_x2", "and_b64"], (8, operator.and_)),
    **dict.fromkeys(["or_x2", "or_b64"], (8, operator.or_)),
    **dict.fromkeys(["umax_x2", "max_u64"], (8, max)),
    **dict.fromkeys(["cmpswap_x2", "cmpswap_b64"], (8, compare_and_swap)),
}

# Gives the memory that some lanes reach, and each one's address in it.
Places = Callable[[Wave, Sequence[int]], tuple[Memory | Block, list[int]]]


def decode(instruction: Instruction) -> Step | None:
    offset = int(instruction.modifiers.get("offset", "0"), 0)
    words, operands = instruction.opcode.split("_", 2), instruction.operands
    if words[0] == "flat":
        # It is a global access with no base. An address of any other memory is a fault.
        words[0], operands = "global", (*operands, Constant(0))
    match words, operands:
        case ["s", "load", suffix], [result, base, index] if suffix in SIZES:
            step = scalar_load(result, base, index, offset, SIZES[suffix])
        case ["global", "load", suffix], [result, address, base] if suffix in SIZES:
            step = load(result, in_global(address, base, offset), SIZES[suffix])
        case ["global", "store", suffix], [address, data, base] if suffix in SIZES:
            step = store(data, in_global(address, base, offset), SIZES[suffix])
        case ["global", "atomic", name], [*results, address, data, base] if name in ATOMICS:
            step = atomic(results, data, in_global(address, base, offset), *ATOMICS[name])
        case ["ds", "read" | "load", suffix], [result, address] if suffix in SIZES:
            step = load(result, in_shared(address, offset), SIZES[suffix])
        case ["ds", "write" | "store", suffix], [address, data] if suffix in SIZES:
            step = store(data, in_shared(address, offset), SIZES[suffix])
        case ["ds", "bpermute", "b32"], [result, address, data]:
            step = shuffle(result, address, data, offset)
        case _:
            return None
    instruction.allow_modifiers("offset")
    return step


def in_global(address: Operand, base: Operand, offset: int) -> Places:
    def places(wave: Wave, lanes: Sequence[int]) -> tuple[Memory, list[int]]:
        start = wave.read(base) + offset
        return wave.device.memory, [U64.of(start + own) for own in wave.read_lanes(address, lanes)]

    return places


def in_shared(address: Operand, offset: int) -> Places:
    return lambda wave, lanes: (
        wave.shared_memory,
        [U32.of(offset + own) for own in wave.read_lanes(address, lanes)],
    )


def scalar_load(result: Operand, base: Operand, index: Operand, offset: int, size: int) -> Step:
    def step(wave: Wave) -> None:
        address = wave.read(base) + wave.read(index) + offset
        wave.write(result, wave.device.memory.load(address, size))

    return step


def load(result: Operand, places: Places, size: int) -> Step:
    def step(wave: Wave) -> None:
        lanes = wave.active_lanes()
        memory, addresses = places(wave, lanes)
        values = {address: memory.load(address, size) for address in set(addresses)}
        wave.write_lanes(result, lanes, [values[address] for address in addresses])

    return step


def store(data: Operand, places: Places, size: int) -> Step:
    def step(wave: Wave) -> None:
        lanes = in_any_order(wave)
        memory, addresses = places(wave, lanes)
        for address, value in zip(addresses, wave.read_lanes(data, lanes)):
            memory.store(address, size, value)

    return step


def atomic(
    results: Sequence[Operand], data: Operand, places: Places, size: int, update: Update
) -> Step:
    """`results` is empty if the old values are not wanted."""

    def step(wave: Wave) -> None:
        lanes = in_any_order(wave)
        memory, addresses = places(wave, lanes)
        olds = []
        for address, value in zip(addresses, wave.read_lanes(data, lanes)):
            if address % size:
                raise FaultError(f"an atomic of {size} bytes at {address:#x}")
            olds.append(memory.load(address, size))
            memory.store(address, size, update(olds[-1], value))
        for result in results:
            wave.write_lanes(result, lanes, olds)

    return step


def in_any_order(wave: Wave) -> list[int]:
    """The active lanes. No order is promised among those that write to one address."""
    lanes = list(wave.active_lanes())
    wave.device.random.shuffle(lanes)
    return lanes


def shuffle(result: Operand, address: Operand, data: Operand, offset: int) -> Step:
    """Each lane names another by four times its number. An inactive one gives zero."""

    def step(wave: Wave) -> None:
        lanes = wave.active_lanes()
        offered = dict(zip(lanes, wave.read_lanes(data, lanes)))
        named = [(own + offset) // 4 % wave.width for own in wave.read_lanes(address, lanes)]
        wave.write_lanes(result, lanes, [offered.get(lane, 0) for lane in named])

    return step
