"""The host's ends of streams. They stand in for src/stream, which the loom models check."""

from interpreter.gpu import HostThread
from interpreter.memory import Words

from .bench import Bench
from .log import expect

LINE = 128
STAMPS = 2 * LINE
CLOSED, ABORTED = 1 << 63, 1 << 62


class Reader:
    """Handles the items of a `StreamProducer`, for as long as a kernel runs."""

    def __init__(self, bench: Bench) -> None:
        # What has been handled, by position.
        self.items: dict[int, int] = {}
        self._bench = bench
        self._cursor, self._aborted, self._end = (Words(bench.host, at, 8) for at in (0, 8, LINE))

    def drain(self) -> HostThread:
        while (has_read := self._read_one()) or self._bench.gpu.is_busy():
            yield has_read

    def abort(self) -> None:
        self._aborted[0] = 1

    def is_drained(self) -> bool:
        return self._end[0] == CLOSED | len(self.items)

    def _read_one(self) -> bool:
        lap, slot = divmod(len(self.items), self._bench.capacity)
        item = self._item_in(slot, stamp=lap + 1)
        if item is None:
            return False
        self.items[len(self.items) + 1] = item
        self._cursor[0] = len(self.items)
        return True

    def _item_in(self, slot: int, stamp: int) -> int | None:
        stamps = Words(self._bench.host, STAMPS, 4)
        slots = Words(self._bench.host, STAMPS + 8 * self._bench.capacity, 8)
        return slots[slot] if stamps[slot] == stamp else None


class RelaxedReader(Reader):
    """The same for a relaxed stream of commands, which are an item and its complement.

    A slot has four words. Each of the first three holds 7 bytes of the command, under a stamp.
    """

    def _item_in(self, slot: int, stamp: int) -> int | None:
        words = Words(self._bench.host, STAMPS + 32 * slot, 8)
        parts = [divmod(words[part], 1 << 56) for part in range(3)]
        if any(found != stamp % 256 for found, _ in parts):
            return None
        command = sum(payload << 56 * part for part, (_, payload) in enumerate(parts))
        complement, item = divmod(command, 1 << 64)
        expect(item + complement == (1 << 64) - 1, "a command arrives whole")
        return item


class Writer:
    """Feeds a `StreamConsumer`."""

    def __init__(self, bench: Bench) -> None:
        # What has been pushed, by position.
        self.items: dict[int, int] = {}
        self._bench = bench
        self._end = Words(bench.host, 0, 8)
        self._words = Words(bench.host, LINE, 8)
        self._receipts = Words(bench.host, LINE + 16 * bench.capacity, 4)

    def feed(self, count: int) -> HostThread:
        for _ in range(count):
            lap, slot = divmod(len(self.items), self._bench.capacity)
            while self._receipts[slot] != lap:
                yield False
            item = self._bench.random.getrandbits(64)
            for part in range(2):
                self._words[2 * slot + part] = lap + 1 << 32 | item >> 32 * part & 0xFFFF_FFFF
                yield True
            self.items[len(self.items) + 1] = item
            self._end[0] = len(self.items)

    def feed_and_close(self, count: int) -> HostThread:
        yield from self.feed(count)
        self._end[0] |= CLOSED

    def abort(self) -> None:
        self._end[0] |= CLOSED | ABORTED

    def is_quiet(self) -> bool:
        """Whether every item has its receipt."""
        tickets = range(len(self.items))[-self._bench.capacity :]
        places = (divmod(ticket, self._bench.capacity) for ticket in tickets)
        return all(self._receipts[slot] == lap + 1 for lap, slot in places)
