# The command: its tests, and that it installs.
out=$(mktemp -d)
trap 'rm -rf "$out"' EXIT
cargo test --quiet --locked -p wavequeue-cli
cargo install --quiet --locked --debug --path cli --root "$out"
"$out/bin/wavequeue" list >/dev/null
