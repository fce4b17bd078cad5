# The C library as its users get it: installed in a prefix, and found through pkg-config.
out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT
export CARGO_TARGET_DIR=$PWD/target PKG_CONFIG_PATH=$out/lib/pkgconfig
cd capi

echo "capi: the header is current, and a panic becomes a status"
cargo test --quiet --locked --lib
cargo build --quiet --example consumer
make --silent all install PROFILE=dev PREFIX="$out"

cc=(gcc -std=c11 -O1 -Wall -Wextra -Wpedantic -Werror)
read -ra flags < <(pkg-config --cflags --libs wavequeue)
read -ra static < <(pkg-config --static --cflags --libs wavequeue)
# Runs consumer.rs against a build of producer.c.
consume() { timeout 60 "$CARGO_TARGET_DIR/debug/examples/consumer" "$1" | grep "^56500 commands and 750 messages"; }

echo "capi: the static library"
"${cc[@]}" examples/producer.c "${static[@]/-lwavequeue/-l:libwavequeue.a}" -o "$out/static"
consume "$out/static"

export LD_LIBRARY_PATH=$out/lib
for sanitizers in -fno-sanitize=all -fsanitize=address,undefined; do
    echo "capi: the shared library, with $sanitizers"
    for program in examples/producer tests/calls; do
        "${cc[@]}" "$sanitizers" -fno-sanitize-recover=all -pthread $program.c "${flags[@]}" -o "$out/${program#*/}"
    done
    consume "$out/producer"
    timeout 60 "$out/calls"
done

echo "capi: the header is C++ too"
g++ -x c++ -Wall -Wextra -Wpedantic -Werror - "${flags[@]}" -o "$out/cpp" <<<'
#include <wavequeue.h>
int main() { return wavequeue_remove(nullptr) != WAVEQUEUE_NULL_POINTER; }'
"$out/cpp"

echo "capi: Python, through ctypes"
python3 tests/test_workers.py
