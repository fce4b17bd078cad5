"""`StreamProducer`."""

from .bench import Bench
from .host import Reader
from .log import SEVERAL, Log, Status, expect


def run_drained(bench: Bench, *logs: Log, kind: type[Reader] = Reader) -> Reader:
    """Runs the launches beside a host that must get just the items that went in."""
    reader = kind(bench)
    bench.gpu.spawn(reader.drain())
    bench.run()
    pushed = [entry for log in logs for entry in log.pushed().items()]
    expect(sorted(pushed) == list(reader.items.items()), "the host gets each accepted item once")
    return reader


def pass_items(bench: Bench, kernel: str, each: int, kind: type[Reader] = Reader) -> Log:
    bench.size_ring(groups=1, each=each)
    pushes = bench.launch(kernel)
    reader = run_drained(bench, pushes, kind=kind)
    expect(len(reader.items) == each * sum(bench.grid.calls), "every item goes in")
    return pushes


def one_item_each(bench: Bench) -> None:
    pass_items(bench, "push", 1)


def several_items_each(bench: Bench) -> None:
    pass_items(bench, "push_several", SEVERAL)


def expect_handled(log: Log, member: int) -> None:
    """Each group's wait succeeded, and not before the host had handled that member's item."""
    for group in log.groups():
        for call in group:
            status, handled = call.values[:2]
            expect(status == Status.OK, "the wait succeeds")
            expect(handled >= group[member].position, "the wait lasts until the item is handled")


def wait_handled(bench: Bench) -> None:
    expect_handled(pass_items(bench, "wait_handled", 1), member=0)


def quiet(bench: Bench) -> None:
    expect_handled(pass_items(bench, "quiet", 1), member=-1)


def is_handled(bench: Bench) -> None:
    expect_handled(pass_items(bench, "is_handled", 1), member=0)


def a_close_loses_nothing(bench: Bench) -> None:
    bench.size_ring(groups=1)
    pushes = bench.launch("push")
    bench.launch("close", bench.lanes())
    reader = run_drained(bench, pushes)
    pushes.expect_only(Status.OK, Status.CLOSED)
    expect(reader.is_drained(), "the host learns of the close")


def an_abort_ends_every_wait(bench: Bench) -> None:
    bench.size_ring(groups=1)
    waits = bench.launch("quiet")
    bench.later(Reader(bench).abort)
    bench.run()
    waits.expect_only(Status.OK, Status.ABORTED)
    expect({call.values[0] for call in waits.calls()} == {Status.ABORTED}, "every wait fails")


ON_EVERY_GROUP = (
    one_item_each,
    several_items_each,
    wait_handled,
    quiet,
    a_close_loses_nothing,
    an_abort_ends_every_wait,
)
ON_LANES = (is_handled,)
