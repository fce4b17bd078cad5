#!/bin/bash
# Queues between processes: the long runs.
set -euo pipefail

echo "== 1,000 kills with nothing lost"
WAVEQUEUE_KILLS=1000 timeout 300 cargo test --all-features --test processes -- --nocapture kills::

# Runs the tests of a live segment that is shared with release $1, with the other arguments for the tests.
share_with() {
    echo "== a live segment shared with release $1"
    local release=target/release-$1 program
    [ -d "$release" ] || { mkdir -p "$release" && git archive "$1" | tar -x -C "$release"; }
    program=$(cd "$release" && cargo test --features shm --test processes --no-run --message-format json --target-dir .. |
        python3 -c 'import json, sys; print(*(m["executable"] for m in map(json.loads, sys.stdin) if m.get("executable")))')
    WAVEQUEUE_RELEASE=$program WAVEQUEUE_KILLS=200 timeout 300 cargo test --all-features --test processes -- --ignored --nocapture releases:: "${@:2}"
}
share_with 4631093
# Only the first release's sleepers hold their end.
share_with 58755f4 --skip their_dead_sleeper

echo "== seeded corruption, with overflow checks on"
WAVEQUEUE_CORRUPTIONS=20 timeout 300 cargo test --all-features --test processes -- corruption::
