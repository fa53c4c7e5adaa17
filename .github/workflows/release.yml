name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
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
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - name: Check that the tag is the workspace's version
        run: grep -Fx "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: rustup toolchain install 1.95 --profile minimal --target "$TARGET" && rustup default 1.95
      - run: make package
      - uses: actions/upload-artifact@v6
        with:
          name: linux-${{ matrix.arch }}
          path: dist/remediator-*.tar.gz

  # Compiling the SDK needs about 9 GB. The Arm runners have 7 GB, so an Intel runner (14 GB) cross-compiles.
  macos:
    runs-on: macos-15-intel
    timeout-minutes: 120
    env:
      TARGET: aarch64-apple-darwin
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal --target "$TARGET" && rustup default 1.95
      - run: cargo build --release --locked --package remediator --target "$TARGET"
      - run: tar -czf remediator-macos-arm64.tar.gz LICENSE -C "target/$TARGET/release" remediator
      - uses: actions/upload-artifact@v6
        with:
          name: macos-arm64
          path: remediator-*.tar.gz

  sbom:
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: make sbom
      - uses: actions/upload-artifact@v6
        with:
          name: sbom
          path: dist/remediator.cdx.json

  publish:
    needs: [linux, macos, sbom]
    # The Linux archives hold the functions, so publish them even if the macOS CLI failed to build.
    if: ${{ !cancelled() && needs.linux.result == 'success' && needs.sbom.result == 'success' }}
    runs-on: ubuntu-24.04
    permissions:
      attestations: write
      contents: write
      id-token: write
    env:
      GH_TOKEN: ${{ github.token }}
      GH_REPO: ${{ github.repository }}
    steps:
      - uses: actions/download-artifact@v7
        with:
          merge-multiple: true
      - run: sha256sum remediator-*.tar.gz remediator.cdx.json >SHA256SUMS
      - uses: actions/attest-build-provenance@v3
        with:
          subject-path: |
            remediator-*.tar.gz
            remediator.cdx.json
            SHA256SUMS
      - run: gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes remediator-*.tar.gz remediator.cdx.json SHA256SUMS
