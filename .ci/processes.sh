#!/bin/bash
# Queues between processes: the long runs, and the shmem runtime on both transports.
# Needs Open MPI (libopenmpi-dev, openmpi-bin) and libclang.
set -euo pipefail

echo "== 1,000 kills with nothing lost"
WAVEQUEUE_KILLS=1000 timeout 300 cargo test --features shm --test processes -- --nocapture kills::

echo "== a live segment shared with the first release"
release=target/release-4631093
[ -d $release ] || { mkdir -p $release && git archive 4631093 | tar -x -C $release; }
program=$(cd $release && cargo test --features shm --test processes --no-run --message-format json --target-dir .. |
    python3 -c 'import json, sys; print(*(m["executable"] for m in map(json.loads, sys.stdin) if m.get("executable")))')
WAVEQUEUE_RELEASE=$program WAVEQUEUE_KILLS=200 timeout 300 cargo test --features shm --test processes -- --ignored --nocapture releases::

echo "== seeded corruption, with overflow checks on"
WAVEQUEUE_CORRUPTIONS=20 timeout 300 cargo test --features shm --test processes -- corruption::

echo "== the shmem runtime over shared memory"
for pes in 1 2 5; do
    timeout 300 cargo run --quiet --features shm --example shmem_runtime -- --pes "$pes" --samples 200001 |
        grep "on $pes PEs .* equal to the serial histogram"
done

echo "== the shmem runtime over MPI, two ranks on loopback"
cargo build --locked --manifest-path examples/shmem_mpi/Cargo.toml --target-dir target
as_root=()
if [ "$(id -u)" = 0 ]; then as_root=(--allow-run-as-root); fi
timeout 120 mpirun "${as_root[@]}" --oversubscribe -H localhost:2 -np 2 --mca oob_tcp_if_include lo \
    --mca btl self,vader --mca pml ob1 --mca osc sm target/debug/shmem-mpi --samples 200001 </dev/null |
    grep "on 2 PEs .* equal to the serial histogram"
