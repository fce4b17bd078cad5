"""Items that a whole group fills or reads in their slots."""

from .bench import Bench
from .host import Reader
from .log import Log, Status, expect


def size_ring(bench: Bench) -> None:
    """Makes room for a quarter of the groups, so that the ring goes round."""
    bench.capacity = 1 << max(1, len(bench.grid.groups()) // 4).bit_length()


def pushed(log: Log) -> dict[int, int]:
    served = (group[-1] for group in log.groups() if group[0].status is Status.OK)
    return {call.position: call.item() for call in served}


def popped(log: Log) -> dict[int, int]:
    served = [group for group in log.groups() if group[0].status is Status.OK]
    for group in served:
        seen = {(call.position, call.values[0]) for call in group}
        expect(len(seen) == 1, "a group's members read one item")
    return {group[0].position: group[0].values[0] for group in served}


def through_a_queue(bench: Bench) -> None:
    size_ring(bench)
    pushes, pops = bench.launch("push"), bench.launch("pop")
    bench.run()
    pushes.expect_only(Status.OK)
    expect(len(pushed(pushes)) == len(bench.grid.groups()), "each group takes one ticket")
    expect(popped(pops) == pushed(pushes), "each item comes out once, at its position")


def through_a_try_queue(bench: Bench) -> None:
    size_ring(bench)
    pushes, pops = bench.launch("try_push"), bench.launch("try_pop")
    bench.run()
    rest = bench.launch("try_pop")
    bench.run()
    expect(bool(pushed(pushes)), "an empty queue takes a push")
    expect(popped(pops) | popped(rest) == pushed(pushes), "each accepted item comes out once")


def to_the_host(bench: Bench) -> None:
    size_ring(bench)
    pushes, reader = bench.launch("to_host"), Reader(bench)
    bench.gpu.spawn(reader.drain())
    bench.run()
    pushes.expect_only(Status.OK)
    expect(reader.items == pushed(pushes), "the host gets each group's item")


ON_EVERY_GROUP = (through_a_queue, through_a_try_queue, to_the_host)
ON_LANES = ()
