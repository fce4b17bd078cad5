"""`Queue`."""

from .bench import Bench
from .log import SEVERAL, Status, expect


def pass_items(bench: Bench, suffix: str, each: int) -> None:
    bench.size_ring(groups=2, each=each)
    pushes, pops = bench.launch(f"push{suffix}"), bench.launch(f"pop{suffix}")
    bench.run()
    pushes.expect_only(Status.OK)
    pops.expect_only(Status.OK)
    expect(len(pushes.pushed()) == each * sum(bench.grid.calls), "every item goes in")
    expect(pops.popped() == pushes.pushed(), "each item comes out once, at its position")


def one_item_each(bench: Bench) -> None:
    pass_items(bench, "", 1)


def several_items_each(bench: Bench) -> None:
    pass_items(bench, "_several", SEVERAL)


def a_close_loses_nothing(bench: Bench) -> None:
    bench.size_ring(groups=2)
    pushes, pops = bench.launch("push"), bench.launch("pop")
    bench.later(lambda: bench.launch("close", bench.lanes()))
    bench.run()
    pushes.expect_only(Status.OK, Status.CLOSED)
    pops.expect_only(Status.OK, Status.CLOSED)
    expect(pops.popped() == pushes.pushed(), "each accepted item comes out once")


def an_abort_ends_every_wait(bench: Bench) -> None:
    bench.size_ring(groups=2)
    pops = bench.launch("pop")
    bench.later(lambda: bench.launch("abort", bench.lanes()))
    bench.run()
    pops.expect_only(Status.ABORTED)


ON_EVERY_GROUP = (
    one_item_each,
    several_items_each,
    a_close_loses_nothing,
    an_abort_ends_every_wait,
)
ON_LANES = ()
