# AddressSanitizer and ThreadSanitizer, which Rust has behind an unstable flag. The second needs std
# built from source too, or it takes std's own locks for races.
export RUSTC_BOOTSTRAP=1

# Runs the tests under the sanitizer $1, with the other arguments for cargo.
sanitize() {
    RUSTFLAGS=-Zsanitizer=$1 cargo test --target "$(rustc --print host-tuple)" --target-dir "target/$1" --lib "${@:2}"
}

# Sixteen threads on one core take minutes here, and make no call that the other tests do not.
threads=(-p wavequeue --test={queue,lock,waves,heap,launch,pool} -- --skip on_one_core)

ASAN_OPTIONS=allocator_may_return_null=1 sanitize address "${threads[@]}"
sanitize address -p properties --no-default-features

source=$PWD/target/rust-src
[ -d "$source" ] || micromamba create -q -y -p "$source" -c conda-forge --no-deps "rust-src=$(rustc -V | cut -d' ' -f2)"
__CARGO_TESTS_ONLY_SRC_ROOT=$source/lib/rustlib/src/rust/library \
    TSAN_OPTIONS=allocator_may_return_null=1 sanitize thread -Zbuild-std "${threads[@]}"
