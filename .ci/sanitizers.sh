# AddressSanitizer and ThreadSanitizer, which Rust has behind an unstable flag. The second needs std
# built from source too, or it takes std's own locks for races.
export RUSTC_BOOTSTRAP=1
options=(--target "$(rustc --print host-tuple)" --lib --test queue --test lock --test waves --test heap --test launch --test pool)
# Sixteen threads on one core take minutes here, and make no call that the other tests do not.
options+=(-- --skip on_one_core)

ASAN_OPTIONS=allocator_may_return_null=1 RUSTFLAGS=-Zsanitizer=address \
    cargo test --target-dir target/asan "${options[@]}"

source=$PWD/target/rust-src
[ -d "$source" ] || micromamba create -q -y -p "$source" -c conda-forge --no-deps "rust-src=$(rustc -V | cut -d' ' -f2)"
__CARGO_TESTS_ONLY_SRC_ROOT=$source/lib/rustlib/src/rust/library \
    TSAN_OPTIONS=allocator_may_return_null=1 RUSTFLAGS=-Zsanitizer=thread \
    cargo test -Zbuild-std --target-dir target/tsan "${options[@]}"
