# The model checkers, and the proof that they can fail.

# The models build in two thirds of the time at this level, and run no slower.
export CARGO_PROFILE_RELEASE_OPT_LEVEL=s

# Runs each model of the alias $1 in a process of its own. Loom maps and unmaps stacks in every execution, which
# slows the other threads of its process.
apart() { cargo "$1" -- --list | sed -n 's/: test$//p' | xargs -n 1 -P "$(nproc)" cargo --quiet "$1" -- --nocapture --exact; }

# This keeps only one core busy, so it goes first, while other parts use the rest.
python3 tests/weaken.py faults

apart loom
apart loom-header
cargo test --release -p downstream --target-dir target/loom --config "build.rustflags=['--cfg=loom']"
cargo loom-runtime --locked
cargo shuttle
