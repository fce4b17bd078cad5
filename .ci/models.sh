# The model checkers, and the proof that they can fail.
cargo loom -- --nocapture
cargo loom-header -- --nocapture
cargo test --release --manifest-path tests/downstream/Cargo.toml --target-dir target/loom \
    --config "build.rustflags=['--cfg=loom']"
cargo loom-runtime --locked
cargo shuttle
python3 tests/weaken.py faults
