#!/usr/bin/env python3
"""Shows that the cases can fail, by breaking a copy of platform_hip.hpp in one place at a time."""

import shutil
import sys
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

import suite
from cases.log import WrongError
from interpreter.errors import FaultError, HangError, UnsupportedError


@dataclass(frozen=True)
class PlantedFault:
    name: str
    text: str
    replacement: str
    # The `suite/case/group` that must fail on gfx90a, and how.
    case: str
    error: type[Exception]


FAULTS = (
    PlantedFault(
        "each lane leaves a wait on its own",
        "return !active_ballot(!vote);",
        "return vote;",
        "to_device/pop/lane",
        HangError,
    ),
    PlantedFault(
        "lanes are counted as in a wave of 32",
        "__builtin_amdgcn_mbcnt_hi(~0u,",
        "__builtin_amdgcn_mbcnt_hi(0,",
        "to_device/pop/wave",
        HangError,
    ),
    PlantedFault(
        "a workgroup has no barrier",
        "__builtin_amdgcn_s_barrier();",
        "",
        "pool/try_take_never_waits/workgroup",
        WrongError,
    ),
    PlantedFault(
        "an exchange is a load and a store, between which another wave may run",
        "__scoped_atomic_compare_exchange_n"
        "(word, &expected, value, false, order_of<O>, failure, scope_of<S>);",
        "T old = __scoped_atomic_load_n(word, failure, scope_of<S>);"
        "if (old != expected) return old;"
        "store<Order::relaxed, S>(word, value);",
        "heap/a_heap_runs_out/wave",
        WrongError,
    ),
    PlantedFault(
        "an item is written outside its memory",
        "{ *cell = value; }",
        "{ cell[1 << 20] = value; }",
        "to_host/one_item_each/wave",
        FaultError,
    ),
    PlantedFault(
        "an opcode that the interpreter does not know",
        "__builtin_amdgcn_s_sleep(1);",
        "__builtin_amdgcn_s_setprio(1);",
        "pool_bounded/a_take_times_out/lane",
        UnsupportedError,
    ),
)


def is_caught(fault: PlantedFault) -> bool:
    with TemporaryDirectory() as folder:
        include = shutil.copytree(suite.INCLUDE, Path(folder) / "include")
        header = include / "wavequeue" / "platform_hip.hpp"
        text = header.read_text()
        if text.count(fault.text) != 1:
            sys.exit(f"{fault.name}: {header.name} has changed, and this fault needs a new text")
        header.write_text(text.replace(fault.text, fault.replacement))
        name = fault.case.partition("/")[0]
        report = suite.run(suite.Task(name, "gfx90a", range(12), suite.CLANG, include, fault.case))
    return any(isinstance(failure.error, fault.error) for failure in report.failures)


def main() -> int:
    with ProcessPoolExecutor() as workers:
        verdicts = list(workers.map(is_caught, FAULTS))
    for fault, verdict in zip(FAULTS, verdicts):
        print(f"{'caught' if verdict else 'MISSED':8} {fault.name}")
    return 0 if all(verdicts) else 1


if __name__ == "__main__":
    sys.exit(main())
