#!/usr/bin/env python3
"""Compiles the device header for AMD GPUs, and runs it in lockstep in an interpreter."""

import argparse
import sys
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import suite
from cases import SUITES
from cases.grid import Pattern


def parse_tasks() -> list[suite.Task]:
    parser = argparse.ArgumentParser(description=__doc__)
    add = parser.add_argument
    add("only", nargs="?", default="", help="run the cases whose suite/case/group holds this text")
    targets = (*suite.TARGETS, suite.WIDE_TARGET)
    add("--target", action="append", choices=targets, help="by default, all but the last")
    add("--seeds", type=int, default=len(Pattern), help="the number of runs of each case")
    add("--first-seed", type=int, default=0)
    add("--clang", default=suite.CLANG)
    add("--include", type=Path, default=suite.INCLUDE, help="the folder that holds wavequeue/")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.seeds)
    every = [
        suite.Task(name, target, seeds, options.clang, options.include, options.only)
        for name in SUITES
        for target in options.target or suite.TARGETS
    ]
    tasks = [task for task in every if task.cases()]
    if not tasks or not seeds:
        parser.error("that leaves nothing to run")
    return tasks


def main() -> int:
    tasks, total = parse_tasks(), suite.Report()
    with ProcessPoolExecutor() as workers:
        for report in workers.map(suite.run, tasks):
            for failure in report.failures:
                print(f"{failure.where}: {failure.error!r}", flush=True)
            total.runs += report.runs
            total.instructions += report.instructions
            total.failures += report.failures
    print(f"{total.runs} runs, {total.instructions:,} instructions, {len(total.failures)} failures")
    return 1 if total.failures else 0


if __name__ == "__main__":
    sys.exit(main())
