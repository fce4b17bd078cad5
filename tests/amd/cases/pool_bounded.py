"""`Pool::take` with a deadline."""

from .bench import Bench, Timeout
from .log import Status, expect
from .pool import expect_sound_leases, fill


def a_take_times_out(bench: Bench) -> None:
    bench.capacity, bench.width = 1, bench.largest_group()
    takes = bench.launch("take", timeout=Timeout.SHORT)
    bench.run()
    takes.expect_only(Status.TIMED_OUT)


def takers_race_their_deadlines(bench: Bench) -> None:
    fill(bench, 3)
    takes = bench.launch("take", timeout=Timeout.SHORT)
    bench.run()
    takes.expect_only(Status.OK, Status.TIMED_OUT)
    expect(Status.OK in takes.statuses(), "a full pool lends a buffer")
    expect_sound_leases(bench, takes)


ON_EVERY_GROUP = (a_take_times_out, takers_race_their_deadlines)
ON_LANES = ()
