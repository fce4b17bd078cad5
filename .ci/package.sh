# The crate as its users get it: from the package and from git, outside the checkout.
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
checkout=$PWD
export CARGO_TARGET_DIR=$checkout/target

# Installing from the package builds it, below.
cargo package -p wavequeue --allow-dirty --no-verify
tar -xzf target/package/wavequeue-*.crate -C "$scratch"
python3 .ci/links.py "$scratch"
cmake -S "$scratch"/wavequeue-*/ -B "$scratch/build" >/dev/null
cmake --install "$scratch/build" --prefix "$scratch/prefix" >/dev/null
test -f "$scratch/prefix/include/wavequeue/host.hpp"

cd "$scratch"
cargo install --debug --locked --example scan --root from-package --path wavequeue-*/
cargo install --debug --locked --example scan --root from-git --git "file://$checkout" wavequeue
printf 'banana' >sample
for root in from-package from-git; do
    test "$($root/bin/scan ana sample | sort | xargs)" = "1 3"
    test "$($root/bin/scan ana - <sample | sort | xargs)" = "1 3"
done
