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
foreign=$(nm --extern-only --defined-only --just-symbols "$out/lib/libwavequeue.a" | sed -E '/^(wavequeue[_.]|$)/d')
[ -z "$foreign" ] || { echo "the static library defines names that are not ours: $foreign"; exit 1; }
"${cc[@]}" -pthread tests/programs.c "${static[@]/-lwavequeue/-l:libwavequeue.a}" -o "$out/programs"
timeout 60 "$out/programs"

export LD_LIBRARY_PATH=$out/lib
for sanitizers in -fno-sanitize=all -fsanitize=address,undefined; do
    echo "capi: the shared library, with $sanitizers"
    for program in examples/producer tests/{calls,events,programs}; do
        "${cc[@]}" "$sanitizers" -fno-sanitize-recover=all -pthread $program.c "${flags[@]}" -lm -o "$out/${program#*/}"
    done
    consume "$out/producer"
    for test in calls events programs; do timeout 60 "$out/$test"; done
done

echo "capi: the header is C++ too"
g++ -x c++ -Wall -Wextra -Wpedantic -Werror - "${flags[@]}" -o "$out/cpp" <<<'
#include <wavequeue.h>
int main() { return wavequeue_remove(nullptr) != WAVEQUEUE_NULL_POINTER; }'
"$out/cpp"
