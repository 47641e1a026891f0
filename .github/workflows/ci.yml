name: CI

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ci-${{ github.ref }}
  cancel-in-progress: true

jobs:
  lint:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile default && rustup default 1.95
      - run: scripts/lint
      - run: scripts/check-terraform

  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: scripts/check-size
      - run: scripts/check-install
      - run: sudo env "PATH=$PATH" "HOME=$HOME" scripts/test --no-skips
      - run: sudo env "PATH=$PATH" "HOME=$HOME" scripts/test-versions --sample 1.30

  # The lab needs Linux, so these are the tests that need only cargo.
  macos:
    runs-on: macos-15
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: cargo test --locked --no-fail-fast --lib --test cli

  dockerfile:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
      - run: docker build --file image/Dockerfile --tag cluster-init:dev .
      - run: docker build --tag platform-init:dev image/example
      - run: docker run --rm --read-only --network none platform-init:dev check /bundle
