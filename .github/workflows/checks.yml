# Runs .ci/run in a privileged Debian container.
name: Checks

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

defaults:
  run:
    shell: bash

jobs:
  checks:
    name: .ci/run, without the outside cases and traffic
    runs-on: ubuntu-24.04
    timeout-minutes: 120
    # The suites install Debian's packages as root, and make namespaces and mounts. Overlays need /tmp on a real disk.
    container:
      image: rust:1.95-bookworm
      options: --init --privileged
      volumes: [/tmp]
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: actions/setup-node@v6
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v3
        with:
          init-shell: none
      - name: Install Python, Clippy and rustfmt
        run: |
          apt-get update -qq
          apt-get install -qq --no-install-recommends python3-pip python3-venv
          rustup component add clippy rustfmt
      - run: .ci/run 2>&1 | tee "$RUNNER_TEMP/checks.log"
      # The data in ../shared is not part of the repository, and .ci/run passes without it.
      - name: Say what was not run
        if: ${{ !cancelled() }}
        run: |
          sed -n 's/^NOT RUN: /Not run: /p' "$RUNNER_TEMP/checks.log" | while read -r line; do
            echo "::warning::$line"
            echo "- $line" >>"$GITHUB_STEP_SUMMARY"
          done
