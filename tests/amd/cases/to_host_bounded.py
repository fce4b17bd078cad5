"""`StreamProducer`'s `try_push`, and its calls with a deadline."""

from .bench import Bench, Timeout
from .log import SEVERAL, Status, expect
from .to_host import expect_handled, run_drained


def push_with_no_host(bench: Bench, kernel: str, each: int, refusal: Status) -> None:
    bench.size_ring(groups=1, each=each)
    pushes = bench.launch(kernel, timeout=Timeout.SHORT)
    bench.run()
    pushes.expect_only(Status.OK, refusal)
    room = bench.capacity - len(run_drained(bench, pushes).items)
    refused = [group for group in pushes.groups() if group[0].status is refusal]
    expect(room >= 0, "a full stream takes no push")
    expect(all(each * len(group) > room for group in refused), "no group that fits is refused")


def try_push_finds_the_stream_full(bench: Bench) -> None:
    push_with_no_host(bench, "try_push", SEVERAL, Status.FULL)


def a_push_times_out(bench: Bench) -> None:
    push_with_no_host(bench, "push", 1, Status.TIMED_OUT)


def tries_and_deadlines_race_the_host(bench: Bench) -> None:
    bench.size_ring(groups=1, each=SEVERAL)
    tries, pushes = bench.launch("try_push"), bench.launch("push")
    run_drained(bench, tries, pushes)
    tries.expect_only(Status.OK, Status.FULL)
    pushes.expect_only(Status.OK)


def tries_mix_with_pushes_that_wait(bench: Bench) -> None:
    bench.size_ring(groups=1, each=SEVERAL)
    tries, waits = bench.launch("try_push"), bench.launch("quiet")
    run_drained(bench, tries, waits)
    waits.expect_only(Status.OK)
    expect_handled(waits, member=-1)


def waits_time_out(bench: Bench) -> None:
    bench.size_ring(groups=2 * len(bench.grid.groups()))
    logs = [bench.launch(name, timeout=Timeout.SHORT) for name in ("wait_handled", "quiet")]
    bench.run()
    statuses = {call.values[0] for log in logs for call in log.calls()}
    expect(statuses == {Status.TIMED_OUT}, "every wait times out")
    run_drained(bench, *logs)


def waits_end_before_their_deadline(bench: Bench) -> None:
    bench.size_ring(groups=2)
    waits, quiets = (bench.launch(name) for name in ("wait_handled", "quiet"))
    run_drained(bench, waits, quiets)
    expect_handled(waits, member=0)
    expect_handled(quiets, member=-1)


ON_EVERY_GROUP = (
    try_push_finds_the_stream_full,
    a_push_times_out,
    tries_and_deadlines_race_the_host,
    tries_mix_with_pushes_that_wait,
    waits_time_out,
    waits_end_before_their_deadline,
)
ON_LANES = ()
