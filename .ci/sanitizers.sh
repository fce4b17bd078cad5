# AddressSanitizer and ThreadSanitizer, which Rust has behind an unstable flag. The second needs std
# built from source too, or it takes std's own locks for races.
export RUSTC_BOOTSTRAP=1

# Runs the tests under the sanitizer $1, with the other arguments for cargo.
sanitize() {
    local -x RUSTFLAGS=-Zsanitizer=$1
    local test=(cargo test --target "$(rustc --print host-tuple)" "${@:2}")
    # Sixteen threads on one core take minutes here, and make no call that the other tests do not.
    "${test[@]}" --lib --test queue --test lock --test waves --test heap --test launch --test pool -- --skip on_one_core
    "${test[@]}" --lib --manifest-path tests/properties/Cargo.toml
}

ASAN_OPTIONS=allocator_may_return_null=1 sanitize address --target-dir target/asan

source=$PWD/target/rust-src
[ -d "$source" ] || micromamba create -q -y -p "$source" -c conda-forge --no-deps "rust-src=$(rustc -V | cut -d' ' -f2)"
__CARGO_TESTS_ONLY_SRC_ROOT=$source/lib/rustlib/src/rust/library \
    TSAN_OPTIONS=allocator_may_return_null=1 sanitize thread -Zbuild-std --target-dir target/tsan
