"""`StreamConsumer`'s calls with a deadline."""

from .bench import Bench, Timeout
from .host import Writer
from .log import Status, expect
from .to_device import pass_items


def pops_end_before_their_deadline(bench: Bench) -> None:
    pass_items(bench, "pop", sum(bench.grid.calls))


def a_close_loses_nothing(bench: Bench) -> None:
    pass_items(bench, "read", bench.random.randrange(sum(bench.grid.calls)))


def a_pop_times_out_and_leaves_no_hole(bench: Bench) -> None:
    bench.size_ring(groups=2)
    writer = Writer(bench)
    bench.gpu.spawn(writer.feed(bench.capacity // 2))
    bench.run()
    pops = bench.launch("pop", timeout=Timeout.SHORT)
    bench.run()
    pops.expect_only(Status.OK, Status.TIMED_OUT)
    popped = pops.popped()
    left = len(writer.items) - len(popped)
    refused = [group for group in pops.groups() if group[0].status is Status.TIMED_OUT]
    expect(all(len(group) > left for group in refused), "no group with enough items times out")
    if left:
        rest = bench.launch("pop", bench.lanes(left), Timeout.SHORT)
        bench.run()
        popped |= rest.popped()
    expect(popped == writer.items, "each item comes out once, at its position")


ON_EVERY_GROUP = (
    pops_end_before_their_deadline,
    a_close_loses_nothing,
    a_pop_times_out_and_leaves_no_hole,
)
ON_LANES = ()
