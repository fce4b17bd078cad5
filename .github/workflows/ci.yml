name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  ci:
    runs-on: ubuntu-latest
    container:
      image: rust:1.95-bookworm
      # The tests of segments need more shared memory than a container's 64 MiB.
      options: --init --shm-size=2g
    timeout-minutes: 50
    steps:
      - uses: actions/checkout@v4
        with:
          # One test builds the first release from its commit.
          fetch-depth: 0
      - uses: mamba-org/setup-micromamba@v2
        with:
          init-shell: none
      - run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: rustup component add clippy rustfmt
      - run: .ci/run
