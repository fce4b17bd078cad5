#!/usr/bin/env python3
"""Shows that the loom models can fail, by breaking a copy of the source in one place at a time.

    tests/weaken.py orderings [PATH_PART ...]   weaken each Acquire, Release and fence
    tests/weaken.py scopes [PATH_PART ...]      narrow each system scope in the header to the device
    tests/weaken.py faults                      put in a few faults of protocol

An ordering that no model needs must say why in the comment above it, after "Unchecked:". So must a
scope, after "Unchecked scope:".
"""

import os
import re
import shutil
import subprocess
import sys
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
COPY = ROOT / "target" / "weaken"

# Loom cannot tell SeqCst from AcqRel.
RUST_ORDERINGS = {"Acquire": ["Relaxed"], "Release": ["Relaxed"], "AcqRel": ["Acquire", "Release"], "SeqCst": ["Relaxed"]}
HEADER_ORDERINGS = {"acquire": ["relaxed"], "release": ["relaxed"], "acq_rel": ["acquire", "release"]}


@dataclass(frozen=True)
class Models:
    """A cargo alias, name filters for it, the quickest first, and a filter for the generated models."""

    alias: str
    filters: tuple[str, ...]
    forms: str = ""


QUEUE = ("a_note_left", "::sleep_on_", "_never_false", "two_producers_dropped", "a_dead_producers_slot", "racing_push", "a_draft_races", "behind_a_batch", "true_deadlock")

STREAMS = ("stream_waits", "stream_relaxed", "stream_to_device", "host_consumer::", "stream::")

# The first entry that a path starts with names the models that cover it.
COVERAGE = {
    "src/ring/": Models("loom", QUEUE),
    "src/queue/": Models("loom", QUEUE),
    "src/message/": Models("loom", ("messages::",)),
    "src/pool/": Models("loom", ("partial_wave",)),
    "src/heap/": Models("loom", ("heap::",)),
    "src/stream/arrivals": Models("loom-header", ("two_producers_to_the_host", "stream_block")),
    "src/stream/cursors": Models("loom-header", ("stream_pending",)),
    "src/stream/consumer": Models("loom-header", ("stream::quiet_on_the_device_races_an_abort",)),
    "src/stream/": Models("loom-header", ("stream",)),
    "include/wavequeue/heap": Models("loom-header", ("heap::",)),
    "include/wavequeue/host": Models("loom-header", ("host_consumer::", "host_producer::", "host_in_cpp")),
    "include/wavequeue/mirror": Models("loom-header", STREAMS),
    "include/wavequeue/platform.hpp": Models("loom-header", STREAMS),
    "include/wavequeue/pool": Models("loom-header", ("pool::",)),
    "include/wavequeue/stream": Models("loom-header", STREAMS),
    "include/wavequeue/tickets": Models("loom-header", ("tickets::",)),
    "include/wavequeue/": Models("loom-header", ("second_lap", "abort_ends", "hosts_close", "queue::")),
}
# These are the checker, and the mapping of the header's orderings to the hardware's.
NOT_PROTOCOL = ("src/sync/loom/", "src/model/", "include/wavequeue/platform_")


@dataclass(frozen=True)
class Mutant:
    name: str
    path: str
    text: str
    models: Models | None
    has_reason: bool = False


def weakenings(files: str, prefix: str, weaker: dict[str, list[str]], excuse: str) -> Iterator[Mutant]:
    """Replaces each word of `weaker` that follows `prefix`, wherever it stands in the code of `files`."""
    for file in sorted(ROOT.glob(files)):
        path = file.relative_to(ROOT).as_posix()
        if path.startswith(NOT_PROTOCOL) or file.name == "tests.rs":
            continue
        models = next((models for start, models in COVERAGE.items() if path.startswith(start)), None)
        lines, comment, in_comment = file.read_text().splitlines(keepends=True), "", False
        for number, line in enumerate(lines):
            if line.lstrip().startswith("//"):
                comment, in_comment = (comment if in_comment else "") + line, True
                continue
            in_comment = False
            if line.lstrip().startswith("use "):
                continue
            for match in re.finditer(rf"\b{prefix}({'|'.join(weaker)})\b", line):
                for weak in weaker[match[1]]:
                    word = f"std::sync::atomic::Ordering::{weak}" if file.suffix == ".rs" else prefix + weak
                    changed = line[: match.start()].removesuffix("Ordering::") + word + line[match.end() :]
                    text = "".join([*lines[:number], changed, *lines[number + 1 :]])
                    yield Mutant(f"{path}:{number + 1} {match[1]} to {weak}", path, text, models, excuse in comment)


def orderings() -> Iterator[Mutant]:
    yield from weakenings("include/**/*.hpp", "Order::", HEADER_ORDERINGS, "Unchecked:")
    yield from weakenings("src/**/*.rs", "", RUST_ORDERINGS, "Unchecked:")


def scopes() -> Iterator[Mutant]:
    yield from weakenings("include/**/*.hpp", "Scope::", {"system": ["device"]}, "Unchecked scope:")
    # The scope of a queue or a pool is the parameter S, which only the models between GPUs widen.
    for file in sorted(ROOT.glob("include/**/*.hpp")):
        path, text = file.relative_to(ROOT).as_posix(), file.read_text()
        for match in re.finditer(r"<Order::\w+, (S)>", "" if path.startswith(NOT_PROTOCOL) else text):
            before = text[: match.start(1)]
            name, has_reason = f"{path}:{before.count(chr(10)) + 1} S to device", "Unchecked" in "".join(before.splitlines()[-3:])
            yield Mutant(name, path, f"{before}Scope::device{text[match.end(1) :]}", Models("loom-header", ("peers::",)), has_reason)


def faults() -> Iterator[Mutant]:
    def fault(name: str, path: str, pattern: str, replacement: str, model: str, forms: str = "") -> Mutant:
        text, count = re.subn(pattern, replacement, (ROOT / path).read_text(), count=1, flags=re.DOTALL)
        if count == 0:
            sys.exit(f"{name}: {path} has changed, and this fault needs a new pattern")
        return Mutant(name, path, text, Models("loom", (model,), forms))

    line, bounded, ticketed = "src/wait/line.rs", "bounded_empty::every_pair", "ticketed_empty::every_pair"
    yield fault("a call that waits for a future's poll", line, r"first\.mover\.is_none\(\)", "false", ticketed, "[pop, pop_async unpolled]")
    yield fault("a wakeup that stays owed", line, r"own\.0 \+ \(spent \+ share\)", "own.0 + (spent + share + 1)", bounded, "[pop_async, pop_async unpolled]")
    yield fault("a wakeup lost to a brief holder", "src/wait/task.rs", r"Alone => self\.0\.wake_by_ref\(\)", "Alone => ()", bounded, "[push, pop_async]")
    yield fault(
        "a timed call held up by a future",
        "src/wait/gate.rs",
        r"\(_, Owner::Observer\)",
        "(_, Owner::Observer | Owner::TimedThread)",
        bounded,
        "[pop_timeout late, pop_async unpolled]",
    )
    yield fault("a waker called under a lock", line, r"self\.effects\.wakeups\.extend\(front\.waker\.take\(\)\)", "front.waker.take().map(AnyWaker::wake)", bounded, "[push, pop_async]")
    yield fault("no barrier after a broadcast", "src/wave/cell.rs", r"if !state\.unread\.is_empty\(\)", "if false", "spares_an_unread")
    yield fault(
        "publishing before writing",
        "src/queue/handle.rs",
        r"(mover\(&self\.slots, hold\.run\));(\s*self\.core\.release\(.*?\))\.map\(",
        r"\2.inspect(|()| \1).map(",
        "sleep_on_empty",
    )
    yield fault("a pool buffer read after its return", "src/pool/mod.rs", r"store\(mask\.count\(\) as u32", "store(1", "partial_wave")
    yield fault("a flag written under a brief holder", "src/ring/word.rs", r" && !self\.is_brief\(State\(old\)\)", "", "sleep_on_empty")
    yield fault("two waiters swapped", "src/wait/list.rs", r"new\.rank\.get\(\) <= front", "new.rank.get() <= 1 + front", "order::lock")
    yield fault("`ticketed` made `bounded`", "src/queue/mod.rs", r"\[Order::Ticketed; 2\]", "[Order::Barging; 2]", "order::lock")
    yield fault("a call both served and refused", line, r"self\.leave\(\)\.map_or", "self.leave().filter(|_| false).map_or", "being_served")
    yield fault("a wave passed while it waits for room", "src/wait/gate.rs", r"node\.wave\(\)\.is_some\(\) &&", "false &&", "loses_its_room")
    yield fault("a try_ wave that stands in line", "src/wait/thread.rs", r"=> Owner::TryingThread", "=> Owner::TimedThread", "only_tries")
    yield fault("a dropped future that keeps its wakeup", line, r"(class_of\(&self\.node\), &self\.node, 0\) \};)\s*Pass \{.*?run\(\);", r"\1", "dropped_future")
    yield fault("a wakeup that is not passed on", "src/peers/sleeper.rs", r"Bitset::NEXT, 1", "Bitset::HEIR, 1", "finds_nothing_is_passed_on")
    yield fault("a message released in part", "src/message/held.rs", r"run\.start, words\);\s*Self \{", "run.start, 1); Self {", "frames_wrap")
    yield fault("loom's blind spot left open", "src/sync/loom/by_history.rs", r"(choose\(me, load\);\s*)touch_common\(\);", r"\1", "blind_spot")


def cargo(models: Models, argument: str) -> subprocess.CompletedProcess[str]:
    quick = {"CARGO_PROFILE_RELEASE_OPT_LEVEL": "1", "CARGO_INCREMENTAL": "1", "RUST_BACKTRACE": "0", "FORMS": models.forms}
    # A few short models take less time to run than to optimize.
    flags = ["--config=profile.release.package.wavequeue.opt-level=0"] if models.alias == "loom" else []
    return subprocess.run(["cargo", models.alias, *flags, argument], cwd=COPY, env=os.environ | quick, text=True, capture_output=True)


def fail(models: Models) -> bool:
    built = cargo(models, "--no-run")
    if built.returncode != 0:
        sys.exit(f"the models do not build:\n{built.stderr}")
    return any(cargo(models, name).returncode != 0 for name in models.filters)


def is_caught(mutant: Mutant) -> bool:
    if mutant.models is None:
        return False
    (COPY / mutant.path).write_text(mutant.text)
    try:
        return fail(mutant.models)
    finally:
        (COPY / mutant.path).write_text((ROOT / mutant.path).read_text())


def main() -> int:
    match sys.argv[1:]:
        case ["faults"]:
            mutants = list(faults())
        case ["orderings" | "scopes" as kind, *parts]:
            every = orderings() if kind == "orderings" else scopes()
            mutants = [mutant for mutant in every if not parts or any(part in mutant.path for part in parts)]
        case _:
            sys.exit(__doc__)
    # Cargo merges the configuration of parent folders, so the copy needs none of its own.
    for folder in ("src", "include", "tests"):
        shutil.rmtree(COPY / folder, ignore_errors=True)
    ignored = shutil.ignore_patterns("target", ".*")
    shutil.copytree(ROOT, COPY, ignore=ignored, copy_function=shutil.copy, dirs_exist_ok=True)
    for models in {mutant.models for mutant in mutants if mutant.models}:
        if fail(models):
            sys.exit(f"{models} fail before anything is changed")
    tally: Counter[str] = Counter()
    for mutant in mutants:
        verdict = "caught" if is_caught(mutant) else "has a reason" if mutant.has_reason else "MISSED"
        tally[verdict] += 1
        print(f"{verdict:12} {mutant.name}", flush=True)
    print(f"{len(mutants)} in all:", ", ".join(f"{count} {verdict}" for verdict, count in tally.items()))
    return 1 if tally["MISSED"] or not mutants else 0


if __name__ == "__main__":
    sys.exit(main())
