"""`Pool` and `Lease`."""

from collections import defaultdict

from .bench import Bench
from .grid import Group
from .log import Log, Status, expect


def fill(bench: Bench, buffers: int) -> None:
    bench.capacity, bench.width = buffers, bench.largest_group()
    bench.launch("fill", bench.lanes())
    bench.run()


def fewest_buffers(bench: Bench) -> int:
    """The groups of a wave return from `take` together, so the pool must serve them all at once."""
    return {Group.LANE: bench.wave_width, Group.HALVES: 2}.get(bench.grid.group, 1)


def expect_sound_leases(bench: Bench, *logs: Log) -> None:
    holders: defaultdict[int, list[int]] = defaultdict(list)
    for group in (group for log in logs for group in log.groups()):
        expect(len({call.status for call in group}) == 1, "a group's members get one answer")
        for rank, call in enumerate(group):
            if call.status is Status.OK:
                earlier_holders, base = call.values[:2]
                expect(base == group[0].values[1], "a group's members share a buffer")
                holders[base + rank].append(earlier_holders)
    for counts in holders.values():
        expect(sorted(counts) == list(range(len(counts))), "a cell has one holder at a time")

    every_buffer = bench.launch("take", bench.lanes(calls=bench.capacity))
    bench.run()
    every_buffer.expect_only(Status.OK)
    bases = sorted(call.values[1] for call in every_buffer.calls())
    expect(bases == [n * bench.width for n in range(bench.capacity)], "every buffer comes back")


def takers_wait_for_buffers(bench: Bench) -> None:
    fill(bench, fewest_buffers(bench))
    takes = bench.launch("take")
    bench.run()
    takes.expect_only(Status.OK)
    expect_sound_leases(bench, takes)


def try_take_never_waits(bench: Bench) -> None:
    fill(bench, 3)
    tries = bench.launch("try_take")
    bench.run()
    tries.expect_only(Status.OK, Status.EMPTY)
    expect(Status.OK in tries.statuses(), "a full pool lends a buffer")
    expect_sound_leases(bench, tries)


def tries_mix_with_takes_whose_bases_travel(bench: Bench) -> None:
    fill(bench, 2 * fewest_buffers(bench))
    tries, takes = bench.launch("try_take"), bench.launch("travel", bench.lanes(2, calls=3))
    bench.run()
    travels = bench.launch("travel")
    bench.run()
    takes.expect_only(Status.OK)
    travels.expect_only(Status.OK)
    expect_sound_leases(bench, tries, takes, travels)


def an_abort_ends_every_wait(bench: Bench) -> None:
    bench.capacity, bench.width = 1, bench.largest_group()
    takes = bench.launch("take")
    bench.later(lambda: bench.launch("abort", bench.lanes()))
    bench.run()
    takes.expect_only(Status.ABORTED)


def two_lanes_return_buffers_at_once(bench: Bench) -> None:
    fill(bench, 8)
    takes = bench.launch("take", bench.lanes(2))
    bench.run()
    takes.expect_only(Status.OK)
    expect_sound_leases(bench, takes)


ON_EVERY_GROUP = (
    takers_wait_for_buffers,
    try_take_never_waits,
    tries_mix_with_takes_whose_bases_travel,
    an_abort_ends_every_wait,
)
ON_LANES = (two_lanes_return_buffers_at_once,)
