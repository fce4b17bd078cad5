"""`TryQueue`."""

from dataclasses import replace

from .bench import Bench
from .grid import Group
from .log import SEVERAL, Status, expect


def drain(bench: Bench) -> dict[int, int]:
    """Closes the queue, and pops what is left."""
    bench.launch("close", bench.lanes())
    bench.run()
    lanes = min(bench.capacity // 2, bench.wave_width)
    grid = bench.lanes(lanes, calls=bench.capacity // lanes)
    pops = bench.launch("pop", replace(grid, group=Group.WAVE))
    bench.run()
    pops.expect_only(Status.OK, Status.CLOSED)
    return pops.popped()


def pass_items(bench: Bench, suffix: str, each: int) -> None:
    bench.size_ring(groups=2, each=each)
    pushes, pops = bench.launch(f"push{suffix}"), bench.launch(f"pop{suffix}")
    bench.run()
    pushes.expect_only(Status.OK, Status.FULL)
    pops.expect_only(Status.OK, Status.EMPTY)
    for group in pushes.groups() + pops.groups():
        expect(
            {call.count for call in group} in ({0}, {each}), "a group is served whole or not at all"
        )
    expect(bool(pushes.pushed()), "an empty queue takes a push")
    expect(pops.popped() | drain(bench) == pushes.pushed(), "each accepted item comes out once")


def one_item_each(bench: Bench) -> None:
    pass_items(bench, "", 1)


def several_items_each(bench: Bench) -> None:
    pass_items(bench, "_several", SEVERAL)


def a_group_takes_what_there_is(bench: Bench) -> None:
    bench.size_ring(groups=2)
    first = bench.launch("push", bench.lanes())
    bench.run()
    pops, pushes = bench.launch("pop_some"), bench.launch("push", bench.lanes(3, calls=2))
    bench.run()
    pops.expect_only(Status.OK, Status.EMPTY)
    for group in pops.groups():
        counts = [call.count for call in group]
        expect(counts == sorted(counts, reverse=True), "the first members get the items")
    expect(1 in pops.popped(), "a lone item is taken")
    accepted = first.pushed() | pushes.pushed()
    expect(pops.popped() | drain(bench) == accepted, "each accepted item comes out once")


def a_close_loses_nothing(bench: Bench) -> None:
    bench.size_ring(groups=2)
    pushes, pops = bench.launch("push"), bench.launch("pop")
    bench.later(lambda: bench.launch("close", bench.lanes()))
    bench.run()
    pushes.expect_only(Status.OK, Status.FULL, Status.CLOSED)
    pops.expect_only(Status.OK, Status.EMPTY, Status.CLOSED)
    expect(pops.popped() | drain(bench) == pushes.pushed(), "each accepted item comes out once")


def an_abort_refuses_every_call(bench: Bench) -> None:
    bench.size_ring(groups=2)
    bench.launch("abort", bench.lanes())
    bench.run()
    logs = bench.launch("push"), bench.launch("pop")
    bench.run()
    for log in logs:
        log.expect_only(Status.ABORTED)


def lanes_race_for_the_last_slots_and_items(bench: Bench) -> None:
    bench.capacity = 4
    pushes = bench.launch("push", bench.lanes(7))
    bench.run()
    pops = bench.launch("pop", bench.lanes(7))
    bench.run()
    pushes.expect_only(Status.OK, Status.FULL)
    pops.expect_only(Status.OK, Status.EMPTY)
    expect(len(pushes.pushed()) == bench.capacity, "every slot is used")
    expect(pops.popped() == pushes.pushed(), "each item comes out once")


def one_wave_is_at_both_ends(bench: Bench) -> None:
    bench.capacity = 8
    log = bench.launch("odd_lanes_push_and_even_lanes_pop")
    bench.run()
    served = [call for call in log.calls() if call.status is Status.OK]
    pushed = {call.position: call.item() for call in served if call.thread % 2}
    popped = {call.position: call.values[0] for call in served if not call.thread % 2}
    log.expect_only(Status.OK, Status.FULL, Status.EMPTY)
    expect(popped | drain(bench) == pushed, "each accepted item comes out once")


ON_EVERY_GROUP = (
    one_item_each,
    several_items_each,
    a_group_takes_what_there_is,
    a_close_loses_nothing,
    an_abort_refuses_every_call,
)
ON_LANES = (lanes_race_for_the_last_slots_and_items, one_wave_is_at_both_ends)
