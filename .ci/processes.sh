#!/bin/bash
# Queues between processes: the long runs.
set -euo pipefail

echo "== 1,000 kills with nothing lost"
WAVEQUEUE_KILLS=1000 timeout 300 cargo test --all-features --test processes -- --nocapture kills::

echo "== a live segment shared with the first release"
release=target/release-4631093
[ -d $release ] || { mkdir -p $release && git archive 4631093 | tar -x -C $release; }
program=$(cd $release && cargo test --features shm --test processes --no-run --message-format json --target-dir .. |
    python3 -c 'import json, sys; print(*(m["executable"] for m in map(json.loads, sys.stdin) if m.get("executable")))')
WAVEQUEUE_RELEASE=$program WAVEQUEUE_KILLS=200 timeout 300 cargo test --all-features --test processes -- --ignored --nocapture releases::

echo "== seeded corruption, with overflow checks on"
WAVEQUEUE_CORRUPTIONS=20 timeout 300 cargo test --all-features --test processes -- corruption::
