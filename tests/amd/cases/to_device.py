"""`StreamConsumer`."""

from .bench import Bench
from .host import Writer
from .log import Log, Status, expect


def pass_items(bench: Bench, kernel: str, count: int) -> Log:
    bench.size_ring(groups=2)
    writer, pops = Writer(bench), bench.launch(kernel)
    bench.gpu.spawn(writer.feed_and_close(count))
    bench.run()
    pops.expect_only(Status.OK, Status.CLOSED)
    expect(pops.popped() == writer.items, "each item comes out once, at its position")
    expect(writer.is_quiet(), "each item is acknowledged")
    return pops


def pop(bench: Bench) -> None:
    pass_items(bench, "pop", sum(bench.grid.calls))


def read(bench: Bench) -> None:
    for group in pass_items(bench, "read", sum(bench.grid.calls)).groups():
        leaders_item = group[0].values[0]
        expect(all(call.values[1] == leaders_item for call in group), "handlers run together")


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
