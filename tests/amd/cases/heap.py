"""`Heap`. It has calls for a lane and for a wave, so a workgroup's threads each act alone."""

from .bench import Bench
from .log import Log, Status, expect


def borrow(bench: Bench, pages: int, largest_block: int) -> Log:
    bench.capacity, bench.width = pages, largest_block
    log = bench.launch("borrow")
    bench.run()
    for call in log.calls():
        if call.status is Status.OK:
            is_intact, refuses_its_inside, is_freed = call.values[:3]
            expect(is_intact == 1, "blocks do not overlap")
            expect(refuses_its_inside == is_freed == 1, "only a block's start frees it")
    expect(not any(bench.device.contents), "every page is free again")
    return log


def blocks_of_one_size(bench: Bench) -> None:
    borrow(bench, pages=1000, largest_block=1).expect_only(Status.OK)


def blocks_of_many_sizes(bench: Bench) -> None:
    borrow(bench, pages=1000, largest_block=3).expect_only(Status.OK)


def a_heap_runs_out(bench: Bench) -> None:
    log = borrow(bench, pages=8, largest_block=3)
    expect(Status.OK in log.statuses(), "an empty heap gives a block")


ON_EVERY_GROUP = (blocks_of_one_size, blocks_of_many_sizes, a_heap_runs_out)
ON_LANES = ()
