# Builds the image for x86_64 and aarch64, saves it for `docker load`, and packs its binary as an archive and a wheel.
name: Build

on:
  push:
    branches: [main]
  workflow_dispatch:
  workflow_call:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  build:
    name: Binary, wheels and image for ${{ matrix.machine }}
    strategy:
      fail-fast: false
      matrix:
        include:
          - { machine: x86_64, runner: ubuntu-24.04 }
          - { machine: aarch64, runner: ubuntu-24.04-arm }
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 60
    env:
      MACHINE: ${{ matrix.machine }}
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      # The only Rust build: the archive and the wheel hold the image's binary.
      - name: Build the image
        run: |
          docker build --tag askfirst .
          docker cp "$(docker create askfirst):/usr/local/bin/askfirst" "$RUNNER_TEMP/askfirst"
          version="$(docker run --rm askfirst --version)"
          echo "VERSION=${version#askfirst }" >>"$GITHUB_ENV"
      - name: Check that the tag is the version
        if: github.ref_type == 'tag'
        run: |
          if [[ "$GITHUB_REF_NAME" != "v$VERSION" ]]; then
            echo "::error::The tag is $GITHUB_REF_NAME, and the binary is $VERSION."
            exit 1
          fi
      - name: Pack
        run: |
          .ci/wheels "$RUNNER_TEMP/askfirst" dist
          tar --create --gzip --file "dist/askfirst-$VERSION-linux-$MACHINE.tar.gz" LICENSE -C "$RUNNER_TEMP" askfirst
          docker tag askfirst "askfirst:$VERSION"
          docker save "askfirst:$VERSION" | gzip >"dist/askfirst-$VERSION-image-$MACHINE.tar.gz"
          # It is the same on each machine, so one copy will do.
          if [[ "$MACHINE" != x86_64 ]]; then rm dist/*-any.whl; fi
      - name: Try the wheel
        run: |
          python -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install --quiet dist/*manylinux*.whl
          "$RUNNER_TEMP/venv/bin/python" - <<'PYTHON'
          from askfirst import Verdict, testing
          with testing.daemon() as it, it.answering(True) as asked:
              assert it.gate.check("Bash", {"command": "echo hi > a.txt"}).verdict is Verdict.ALLOW
              assert len(asked) == 1
          PYTHON
      - uses: actions/upload-artifact@v6
        with:
          name: askfirst-${{ matrix.machine }}
          path: dist
          if-no-files-found: error
          retention-days: 14
