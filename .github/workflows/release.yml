# Runs the checks and the build, then drafts a release with their files and SHA256SUMS.
name: Release

on:
  push:
    tags: ["v[0-9]*"]

permissions:
  contents: read

jobs:
  checks:
    uses: ./.github/workflows/checks.yml

  build:
    uses: ./.github/workflows/build.yml

  # The only job that may write, so it runs none of the repository's code.
  draft:
    needs: [checks, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
    steps:
      - uses: actions/download-artifact@v7
        with:
          pattern: askfirst-*
          merge-multiple: true
      - name: Draft the release
        env:
          GH_REPO: ${{ github.repository }}
          GH_TOKEN: ${{ github.token }}
        run: |
          sha256sum askfirst-* >SHA256SUMS
          gh release create "$GITHUB_REF_NAME" --draft --verify-tag --title "askfirst ${GITHUB_REF_NAME#v}" \
            --notes "CHANGELOG.md has the changes and the upgrade steps." askfirst-* SHA256SUMS
