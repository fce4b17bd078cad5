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
