# The library builds for other targets, and `shm` says plainly where it does not.
linux=(aarch64-unknown-linux-gnu i686-unknown-linux-gnu)
others=(aarch64-apple-darwin x86_64-pc-windows-msvc)
rustup --quiet target add "${linux[@]}" "${others[@]}"
check() { cargo clippy --quiet --message-format short --target "$1" --features "$2" -- -D warnings; }

for target in "${linux[@]}"; do
    echo "targets: $target, with shm"
    check "$target" shm,stream
done

for target in "${others[@]}"; do
    echo "targets: $target, and one error for shm"
    check "$target" stream
    errors=$(! check "$target" shm 2>&1)
    if [[ $errors != *"needs Linux"*"due to 1 previous error"* ]]; then
        echo "$errors"
        exit 1
    fi
done

# Arm lets a load by `ldapr` pass an earlier `stlr`, and then Empty could follow a push that has returned.
echo "targets: on Arm, a refusal reads both words with ldar"
arm=aarch64-apple-darwin
cargo build --quiet --release -p wavequeue --target $arm
rustc --edition 2024 -O -D warnings --crate-type lib --emit asm --target $arm -o target/refusals.s .ci/refusals.rs \
    -L target/$arm/release/deps -L target/release/deps --extern wavequeue=target/$arm/release/libwavequeue.rlib
ordered() { sed -n "/^_probe_$1:/,/cfi_endproc/p" target/refusals.s | grep -oE '\b(lda[a-z]+|casal)\b' | xargs; }
[[ $(ordered acquire) == "ldapr ldapr" ]]
for call in try_pop try_push; do
    [[ $(ordered $call) == "ldar ldar "*casal* ]] || { echo "$call: $(ordered $call)" && exit 1; }
done
