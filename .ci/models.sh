# The model checkers, and the proof that they can fail.

# The models build in two thirds of the time at this level, and run no slower.
export CARGO_PROFILE_RELEASE_OPT_LEVEL=s

# This keeps only one core busy, so it goes first, while other parts use the rest.
python3 tests/weaken.py faults

cargo loom -- --nocapture
cargo loom-header -- --nocapture
cargo test --release -p downstream --target-dir target/loom --config "build.rustflags=['--cfg=loom']"
cargo loom-runtime --locked
cargo shuttle
