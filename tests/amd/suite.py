"""Compiles one suite's kernels for one target, and runs its cases."""

import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from cases import SUITES, Case
from cases.bench import Bench
from cases.log import WrongError
from interpreter import program
from interpreter.errors import FaultError, HangError, UnsupportedError

HERE = Path(__file__).resolve().parent
INCLUDE = HERE.parent.parent / "include"
CLANG = "clang-19"
TARGETS = ("gfx90a", "gfx942", "gfx1030", "gfx1100")
# A target with waves of 64 lanes, where 32 are the default. It runs only when it is asked for.
WIDE_TARGET = "gfx1030-wave64"


@dataclass(frozen=True)
class Task:
    suite: str
    target: str
    seeds: range
    clang: str
    include: Path
    # Only cases whose `suite/case/group` holds this text run.
    only: str = ""

    def cases(self) -> list[Case]:
        return [case for case in SUITES[self.suite] if self.only in f"{self.suite}/{case.name}"]


class CompileError(Exception):
    """Clang refused the kernels."""


@dataclass(frozen=True)
class Failure:
    where: str
    error: Exception


@dataclass
class Report:
    runs: int = 0
    instructions: int = 0
    failures: list[Failure] = field(default_factory=list)


def compile_kernels(task: Task) -> str:
    chip, is_wide, _ = task.target.partition("-wave64")
    command = [
        *(task.clang, "-x", "hip", "-std=c++17", "-O2", "-Wall", "-Wextra", "-Werror"),
        *("-nogpuinc", "-nogpulib", "--cuda-device-only", f"--offload-arch={chip}"),
        *(["-mwavefrontsize64"] if is_wide else []),
        *(f"-I{task.include}", "-S", f"{HERE}/kernels/{task.suite}.hip", "-o", "-"),
    ]
    clang = subprocess.run(command, capture_output=True, text=True, check=False)
    if clang.returncode != 0:
        errors = (line for line in clang.stderr.splitlines() if "error:" in line)
        raise CompileError(next(errors, clang.stderr))
    return clang.stdout


def run(task: Task) -> Report:
    """A case stops at its first failing seed."""
    where = f"{task.target} {task.suite}"
    try:
        programs = program.load(compile_kernels(task))
    except (CompileError, UnsupportedError) as error:
        return Report(failures=[Failure(where, error)])
    report = Report()
    for case in task.cases():
        for seed in task.seeds:
            bench = Bench(programs, case.group, seed)
            try:
                case.function(bench)
            except (WrongError, HangError, FaultError, UnsupportedError) as error:
                report.failures.append(Failure(f"{where}/{case.name}, seed {seed}", error))
                break
            finally:
                report.runs += 1
                report.instructions += bench.gpu.device.clock
    return report
