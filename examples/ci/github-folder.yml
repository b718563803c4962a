# Shards that each keep their store in GitHub's own cache. Pushes to main save it, and pull requests only read.
# GitHub never gives main a cache that a pull request has saved.
name: CI
on:
  push: {branches: [main]}
  pull_request:

permissions: {contents: read}

jobs:
  test:
    runs-on: ubuntu-24.04
    strategy:
      fail-fast: false
      matrix:
        shard: [1/2, 2/2]
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with: {python-version: "3.13"}
      - run: pip install tools/edgewise-*.whl
      - id: store
        uses: actions/cache/restore@v5
        with:
          path: .edgewise/store
          key: edgewise-${{ runner.os }}-${{ strategy.job-index }}-${{ github.sha }}
          restore-keys: edgewise-${{ runner.os }}-${{ strategy.job-index }}-
      - run: edgewise run test --shard "$SHARD"
        env:
          SHARD: ${{ matrix.shard }}
      # What passed is worth keeping, also if another node failed.
      - uses: actions/cache/save@v5
        if: ${{ !cancelled() && github.event_name == 'push' }}
        with:
          path: .edgewise/store
          key: ${{ steps.store.outputs.cache-primary-key }}
