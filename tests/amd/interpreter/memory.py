"""Memory in separate blocks, so that an access outside its own block is a fault."""

from dataclasses import dataclass

from .errors import FaultError


class Block:
    """Bytes that hold little-endian numbers, each aligned to its size or to 4 if it is larger."""

    def __init__(self, address: int, contents: bytes) -> None:
        self.address = address
        self.contents = bytearray(contents)

    def load(self, offset: int, size: int) -> int:
        return int.from_bytes(self.contents[self._span(offset, size)], "little")

    def store(self, offset: int, size: int, value: int) -> bool:
        """Wraps the value to `size` bytes. Returns whether that changed them."""
        span = self._span(offset, size)
        old, new = self.contents[span], (value & (1 << 8 * size) - 1).to_bytes(size, "little")
        self.contents[span] = new
        return old != new

    def _span(self, offset: int, size: int) -> slice:
        if not 0 <= offset <= len(self.contents) - size or offset % min(size, 4):
            raise FaultError(f"{size} bytes at {offset}, in a block of {len(self.contents)}")
        return slice(offset, offset + size)


@dataclass(frozen=True)
class Words:
    """An array of unsigned numbers of `size` bytes, from `offset` on in a block."""

    block: Block
    offset: int
    size: int

    def __getitem__(self, index: int) -> int:
        return self.block.load(self.offset + index * self.size, self.size)

    def __setitem__(self, index: int, value: int) -> None:
        self.block.store(self.offset + index * self.size, self.size, value)


class Memory:
    """The address space of a GPU and its host. The high half of an address names its block."""

    def __init__(self) -> None:
        self._blocks: dict[int, Block] = {}
        # The number of stores that have changed a value.
        self.changes = 0

    def allocate(self, contents: bytes) -> Block:
        number = len(self._blocks) + 1
        self._blocks[number] = Block(number << 32, contents)
        return self._blocks[number]

    def load(self, address: int, size: int) -> int:
        block = self._block_at(address)
        return block.load(address - block.address, size)

    def store(self, address: int, size: int, value: int) -> None:
        block = self._block_at(address)
        self.changes += block.store(address - block.address, size, value)

    def _block_at(self, address: int) -> Block:
        if address >> 32 not in self._blocks:
            raise FaultError(f"nothing is allocated at {address:#x}")
        return self._blocks[address >> 32]
