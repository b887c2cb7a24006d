name: Release

on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  build:
    strategy:
      matrix:
        include:
          - { target: linux-x64, runner: ubuntu-24.04 }
          - { target: linux-arm64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    env:
      TARGET: ${{ matrix.target }}
    steps:
      - uses: actions/checkout@v4
      - name: Compile
        run: npx -y deno@2.9.6 task build --target "$TARGET" --output "dist/canteen-$TARGET"
      - name: Run the sample day on the binary alone
        run: |
          cd "$(mktemp -d)"
          cp "$GITHUB_WORKSPACE/dist/canteen-$TARGET" canteen
          test "$(./canteen --version)" = "canteen ${GITHUB_REF_NAME#v}"
          ./canteen init
          ./canteen run --date 2026-10-16
          test "$(./canteen sql --csv 'select sum(revenue) from orders_daily' | tail -n 1 | tr -d '\r')" = 720
      - uses: actions/upload-artifact@v4
        with:
          name: ${{ matrix.target }}
          path: dist/canteen-${{ matrix.target }}
          if-no-files-found: error

  publish:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v4
        with:
          merge-multiple: true
      - name: Publish with checksums
        env:
          GH_TOKEN: ${{ github.token }}
          GH_REPO: ${{ github.repository }}
        run: |
          sha256sum canteen-* > SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --verify-tag --generate-notes canteen-* SHA256SUMS
