"""The cases, in suites. Each suite's kernels are in the file of its name in kernels/.

A suite lists the cases that run on every kind of group, and those that are only for lanes.
"""

from collections.abc import Callable
from dataclasses import dataclass

from . import (
    heap,
    in_place,
    pool,
    pool_bounded,
    queue,
    to_device,
    to_device_bounded,
    to_host,
    to_host_bounded,
    to_host_relaxed,
    try_queue,
)
from .bench import Bench
from .grid import Group


@dataclass(frozen=True)
class Case:
    function: Callable[[Bench], None]
    group: Group

    @property
    def name(self) -> str:
        return f"{self.function.__name__}/{self.group.value}"


SUITES: dict[str, list[Case]] = {
    suite.__name__.removeprefix("cases."): [
        *(Case(function, group) for function in suite.ON_EVERY_GROUP for group in Group),
        *(Case(function, Group.LANE) for function in suite.ON_LANES),
    ]
    for suite in (
        to_host,
        to_host_bounded,
        to_host_relaxed,
        to_device,
        to_device_bounded,
        queue,
        try_queue,
        in_place,
        pool,
        pool_bounded,
        heap,
    )
}
