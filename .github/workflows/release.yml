name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  linux:
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: ubuntu-24.04}
          - {arch: arm64, runner: ubuntu-24.04-arm}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 30
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: Build the binary and its image
        run: |
          binary=$(scripts/build)
          test "$("$binary" --version)" = "cluster-init ${GITHUB_REF_NAME#v}"
          scripts/check-size "$binary"
          install -D "$binary" "dist/cluster-init-linux-$ARCH"
          image/build --binary "$binary" \
            --tag "ghcr.io/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME-$ARCH" "dist/cluster-init-image-$ARCH.tar"
          install "$binary" bootstrap
          zip -X "dist/cluster-init-lambda-$ARCH.zip" bootstrap
      - uses: actions/upload-artifact@v4
        with:
          name: linux-${{ matrix.arch }}
          path: dist

  macos:
    strategy:
      matrix:
        include:
          - {arch: amd64, runner: macos-15-intel}
          - {arch: arm64, runner: macos-15}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      ARCH: ${{ matrix.arch }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: Build the binary
        run: |
          binary=$(scripts/build "$ARCH")
          test "$("$binary" --version)" = "cluster-init ${GITHUB_REF_NAME#v}"
          mkdir dist
          cp "$binary" "dist/cluster-init-darwin-$ARCH"
      - uses: actions/upload-artifact@v4
        with:
          name: darwin-${{ matrix.arch }}
          path: dist

  publish:
    needs: [linux, macos]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      packages: write
      # cosign signs with this workflow's identity, so there is no key to keep.
      id-token: write
    env:
      GH_TOKEN: ${{ github.token }}
    steps:
      - uses: actions/checkout@v4
        with:
          path: source
          persist-credentials: false
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - uses: sigstore/cosign-installer@v4.0.0
      - name: List the crates in an SBOM
        uses: anchore/sbom-action@v0
        with:
          file: source/Cargo.lock
          format: spdx-json
          output-file: cluster-init-sbom.spdx.json
          upload-artifact: false
          upload-release-assets: false
      - name: Push the multi-arch image
        run: |
          image=ghcr.io/${GITHUB_REPOSITORY,,}:$GITHUB_REF_NAME
          docker login ghcr.io --username "$GITHUB_ACTOR" --password-stdin <<<"$GH_TOKEN"
          for arch in amd64 arm64; do
            docker load --input "cluster-init-image-$arch.tar"
            docker push "$image-$arch"
          done
          docker manifest create "$image" "$image-amd64" "$image-arm64"
          digest=$(docker manifest push "$image" | tail -n 1)
          echo "$image@$digest" >cluster-init-image.txt
      - name: Sign the image, and attach the SBOM to it
        run: |
          image=$(cat cluster-init-image.txt)
          cosign sign --yes --recursive "$image"
          cosign attest --yes --type spdxjson --predicate cluster-init-sbom.spdx.json "$image"
      - name: Sign and publish the files and their checksums
        run: |
          sha256sum cluster-init-* >SHA256SUMS
          for file in cluster-init-linux-* cluster-init-darwin-* cluster-init-lambda-* SHA256SUMS; do
            cosign sign-blob --yes --bundle "$file.sigstore.json" "$file"
          done
          gh release create "$GITHUB_REF_NAME" --repo "$GITHUB_REPOSITORY" --verify-tag --generate-notes \
            cluster-init-* SHA256SUMS*
