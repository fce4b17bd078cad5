"""`StreamConsumer`."""

from .bench import Bench
from .host import Writer
from .log import Status, expect


def pass_items(bench: Bench, kernel: str, count: int) -> None:
    bench.size_ring(groups=2)
    writer, pops = Writer(bench), bench.launch(kernel)
    bench.gpu.spawn(writer.feed_and_close(count))
    bench.run()
    pops.expect_only(Status.OK, Status.CLOSED)
    expect(pops.popped() == writer.items, "each item comes out once, at its position")
    expect(writer.is_quiet(), "each item is acknowledged")


def pop(bench: Bench) -> None:
    pass_items(bench, "pop", sum(bench.grid.calls))


def read(bench: Bench) -> None:
    pass_items(bench, "read", sum(bench.grid.calls))


def a_close_loses_nothing(bench: Bench) -> None:
    pass_items(bench, "pop", bench.random.randrange(sum(bench.grid.calls)))


def an_abort_ends_every_wait(bench: Bench) -> None:
    bench.size_ring(groups=2)
    pops = bench.launch("pop")
    bench.later(Writer(bench).abort)
    bench.run()
    pops.expect_only(Status.ABORTED)


ON_EVERY_GROUP = (pop, read, a_close_loses_nothing, an_abort_ends_every_wait)
ON_LANES = ()
