# Formatting, clippy and rustdoc with warnings denied, and every combination of features. Then Python.
git ls-files -z '*.rs' | xargs -0 rustfmt --check --edition 2024
# These members need loom's cfg, and .ci/neighbours.sh checks `neighbour`. Checking iceoryx2 would take over a
# minute, for one short file of the benchmarks.
checkers=(header-models downstream runtime-models)
cargo clippy --locked --workspace "${checkers[@]/#/--exclude=}" --exclude=neighbour --all-targets \
    --features wavequeue/cuda,wavequeue/shm,wavequeue/stream,compare-cpu/dpdk -- -D warnings
cargo clippy --locked --manifest-path examples/shmem_mpi/Cargo.toml --target-dir target --all-targets --all-features -- -D warnings
cargo clippy -p wavequeue --all-targets -- -D warnings

for features in {,cuda},{,shm},{,loom} stream; do
    cargo clippy -p wavequeue --features "$features" -- -D warnings
done

# The code that only the checkers compile.
under() { cargo clippy --config "build.rustflags=['--cfg=$1']" --target-dir "target/$2" "${@:3}" -- -D warnings; }
under loom loom -p wavequeue --all-features --lib --test loom
under loom loom "${checkers[@]/#/--package=}" --all-targets
under wavequeue_shuttle shuttle -p wavequeue --lib --test shuttle

RUSTDOCFLAGS="-D warnings" cargo doc --no-deps --all-features
python3 .ci/links.py target/doc/wavequeue
RUSTDOCFLAGS="-D warnings" cargo doc --no-deps

tools=$PWD/target/python/bin
python3 -m venv target/python
"$tools/pip" install --quiet --disable-pip-version-check ruff==0.17.8 mypy==2.5.0 numpy==2.3.5
for folder in python tests/amd examples/pytorch; do
    (cd "$folder" && "$tools/ruff" format --check && "$tools/ruff" check && "$tools/mypy" .)
done
"$tools/ruff" format --no-cache --check .ci
"$tools/ruff" check --no-cache .ci
"$tools/mypy" --strict --cache-dir target/mypy .ci/links.py
