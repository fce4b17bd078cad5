# The library, its examples and its tests compile on the oldest Rust that Cargo.toml allows.
version=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
rust=$PWD/target/rust-$version
[ -x "$rust/bin/cargo" ] || micromamba create -q -y -p "$rust" -c conda-forge --no-deps \
    "rust=$version" "rust-std-$(rustc --print host-tuple)=$version"
export PATH=$rust/bin:$PATH

[[ $(rustc -V) == "rustc $version".* ]]
cargo check --locked -p wavequeue --all-features --all-targets --target-dir target/oldest
