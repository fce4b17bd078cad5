"""Which threads of a launch make calls, and in what groups."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from random import Random

WORKGROUPS = 2
# The lanes of a workgroup's second wave, which is partial.
PARTIAL_WAVE = 8


class Group(Enum):
    """Each value is the suffix of the kernels for that kind of group."""

    LANE = "lane"
    WAVE = "wave"
    # The odd and the even lanes of a wave, as two groups in the same call.
    HALVES = "halves"
    # The same, in the two arms of a branch.
    BRANCHES = "branches"
    WORKGROUP = "workgroup"


class Pattern(Enum):
    """Which threads make calls. A `Workgroup` takes all its threads to a call in any pattern."""

    EVERY_LANE = auto()
    RANDOM_LANES = auto()
    ONE_LANE_OF_A_WAVE = auto()


@dataclass(frozen=True)
class Grid:
    group: Group
    wave_width: int
    # The size of a workgroup.
    threads: int
    # The number of calls that each thread of the grid makes.
    calls: Sequence[int]

    def groups(self) -> list[list[tuple[int, int]]]:
        """For each call of each group, its members in rank order: their thread and record."""
        members: defaultdict[Hashable, list[tuple[int, int]]] = defaultdict(list)
        most = max(self.calls)
        for thread, count in enumerate(self.calls):
            for nth in range(count):
                members[nth, self._group_of(thread)].append((thread, thread * most + nth))
        return list(members.values())

    def _group_of(self, thread: int) -> Hashable:
        workgroup, within = divmod(thread, self.threads)
        match self.group:
            case Group.LANE:
                return thread
            case Group.WAVE:
                return workgroup, within // self.wave_width
            case Group.HALVES | Group.BRANCHES:
                return workgroup, within // self.wave_width, within % 2
            case Group.WORKGROUP:
                return workgroup


def plan(group: Group, pattern: Pattern, wave_width: int, random: Random) -> Grid:
    threads = wave_width + PARTIAL_WAVE
    lanes = [thread % wave_width for thread in range(threads)] * WORKGROUPS
    if group is Group.WORKGROUP or pattern is Pattern.EVERY_LANE:
        calls = [2 for _ in lanes]
    elif pattern is Pattern.RANDOM_LANES:
        calls = [random.randrange(4) for _ in lanes]
    else:
        chosen = random.randrange(PARTIAL_WAVE)
        calls = [4 if lane == chosen else 0 for lane in lanes]
    return Grid(group, wave_width, threads, calls)
