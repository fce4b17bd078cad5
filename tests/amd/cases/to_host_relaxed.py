"""`StreamProducer<T, Relaxed>`, whose push has no fence."""

from .bench import Bench
from .host import RelaxedReader
from .log import SEVERAL, Status, expect
from .to_host import pass_items, run_drained


def one_item_each(bench: Bench) -> None:
    pass_items(bench, "push", 1, RelaxedReader)


def several_items_each(bench: Bench) -> None:
    pass_items(bench, "push_several", SEVERAL, RelaxedReader)


def try_push_races_the_host(bench: Bench) -> None:
    bench.size_ring(groups=1)
    tries = bench.launch("try_push")
    reader = run_drained(bench, tries, kind=RelaxedReader)
    tries.expect_only(Status.OK, Status.FULL)
    expect(bool(reader.items), "an empty stream takes a push")


ON_EVERY_GROUP = (one_item_each, several_items_each, try_push_races_the_host)
ON_LANES = ()
