# Formatting, clippy and rustdoc with warnings denied, and every combination of features. Then Python.
git ls-files -z '*.rs' | xargs -0 rustfmt --check --edition 2024
for manifest in {.,capi}/Cargo.toml {benches,examples}/*/Cargo.toml tests/properties/Cargo.toml; do
    # Checking iceoryx2 would take over a minute, for one short file of the benchmarks.
    [ "$manifest" = benches/cpu/Cargo.toml ] && features=--features=dpdk || features=--all-features
    cargo clippy --locked --manifest-path "$manifest" --target-dir target --all-targets $features -- -D warnings
done
cargo clippy --all-targets -- -D warnings

cargo check
cargo check --all-features
for features in {,cuda},{,shm},{,loom} stream; do
    cargo clippy --features "$features" -- -D warnings
done

# The code that only the checkers compile.
under() { cargo clippy --config "build.rustflags=['--cfg=$1']" --target-dir "target/$2" "${@:3}" -- -D warnings; }
under loom loom --all-features --lib --test loom
under loom loom --locked --manifest-path tests/header/Cargo.toml --all-targets
under loom loom --locked --manifest-path tests/downstream/Cargo.toml --all-targets
under loom loom --locked --manifest-path tests/runtime/Cargo.toml --all-targets
under wavequeue_shuttle shuttle --lib --test shuttle

RUSTDOCFLAGS="-D warnings" cargo doc --no-deps --all-features
RUSTDOCFLAGS="-D warnings" cargo doc --no-deps

tools=$PWD/target/python/bin
python3 -m venv target/python
"$tools/pip" install --quiet --disable-pip-version-check ruff==0.17.8 mypy==2.5.0 numpy==2.3.5
for folder in capi tests/amd examples/pytorch; do
    (cd "$folder" && "$tools/ruff" format --check && "$tools/ruff" check && "$tools/mypy" .)
done
