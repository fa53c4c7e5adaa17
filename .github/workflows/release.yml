name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  # Each archive is laid out as a checkout is, so the templates in it find the zips beside them.
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    strategy:
      matrix:
        include:
          - { arch: x86_64, target: x86_64-unknown-linux-gnu }
          - { arch: arm64, target: aarch64-unknown-linux-gnu }
    env:
      ARCH: ${{ matrix.arch }}
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - name: Check that the tag is the workspace's version
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: rustup toolchain install 1.95 --profile minimal --target "$TARGET" && rustup default 1.95
      - run: make build
      - run: tar -czf "remediator-linux-$ARCH.tar.gz" LICENSE infra dist/*.zip dist/remediator dist/SHA256SUMS
      - uses: actions/upload-artifact@v4
        with:
          name: linux-${{ matrix.arch }}
          path: remediator-*.tar.gz

  macos:
    runs-on: macos-15
    timeout-minutes: 120
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - run: cargo build --release --locked --package remediator
      - run: tar -czf remediator-macos-arm64.tar.gz LICENSE -C target/release remediator
      - uses: actions/upload-artifact@v4
        with:
          name: macos-arm64
          path: remediator-*.tar.gz

  publish:
    needs: [linux, macos]
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - run: sha256sum remediator-*.tar.gz >SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes remediator-*.tar.gz SHA256SUMS
