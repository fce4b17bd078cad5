#!/bin/bash
# Runs compare-cpu with one more contender in each shape, "baseline": this crate at another commit, which
# is 58755f4 or later.
# Usage: benches/cpu/against.sh COMMIT [arguments of compare-cpu]
set -euo pipefail
cd "$(dirname "$0")/../.."
commit=$(git rev-parse "$1")
old=$PWD/target/baseline-$commit copy=target/against
if [ ! -d "$old" ]; then
    mkdir -p "$old"
    git archive "$commit" | tar -x -C "$old"
    # Cargo tells two packages of one name apart by their versions.
    sed -i '0,/^version = .*/s//version = "0.0.0"/' "$old/Cargo.toml"
fi
rm -rf $copy && cp -a benches/cpu $copy && cp Cargo.lock $copy
cargo add --quiet --manifest-path $copy/Cargo.toml --path "$old" --rename baseline --features shm
cargo rustc --quiet --release --manifest-path $copy/Cargo.toml --target-dir target -- --cfg baseline
target/release/compare-cpu "${@:2}"
