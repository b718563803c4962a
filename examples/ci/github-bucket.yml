# Shards that share a bucket. Pushes to main write to it, and pull requests only read.
#
# A pull request can edit this file, so the bucket must enforce that: let only
# `repo:OWNER/NAME:ref:refs/heads/main` assume the role that writes.
name: CI
on:
  push: {branches: [main]}
  pull_request:

permissions: {contents: read}

jobs:
  plan:
    runs-on: ubuntu-24.04
    outputs:
      matrix: ${{ steps.plan.outputs.matrix }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with: {python-version: "3.13"}
      - run: pip install tools/edgewise-*.whl
      - id: plan
        run: |
          matrix=$(edgewise plan test --format matrix --shards 4)
          echo "matrix=$matrix" >> "$GITHUB_OUTPUT"

  test:
    needs: plan
    name: test ${{ matrix.shard }}, ${{ matrix.name }}
    runs-on: ubuntu-24.04
    permissions: {contents: read, id-token: write}
    strategy:
      fail-fast: false
      matrix: ${{ fromJSON(needs.plan.outputs.matrix) }}
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with: {python-version: "3.13"}
      - run: pip install tools/edgewise-*.whl obstore
      # A fork gets no token. Its run says that it can't read the bucket, and goes on.
      - uses: aws-actions/configure-aws-credentials@v5
        if: ${{ !github.event.pull_request.head.repo.fork }}
        with:
          aws-region: us-east-1
          role-to-assume: ${{ github.event_name == 'push' && vars.CACHE_WRITER_ROLE || vars.CACHE_READER_ROLE }}
      - run: edgewise run test --shard "$SHARD" --restore needed
        env:
          SHARD: ${{ matrix.shard }}
          EDGEWISE_PROFILE: ${{ github.event_name == 'push' && 'main' || 'review' }}
      - uses: actions/upload-artifact@v6
        if: ${{ !cancelled() }}
        with:
          name: record-${{ strategy.job-index }}
          path: |
            .edgewise/runs
            !.edgewise/runs/*/outputs
          include-hidden-files: true
          overwrite: true

  # Make this job the required check, since the shards' names change.
  report:
    needs: [plan, test]
    if: ${{ always() }}
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v6
      - uses: actions/setup-python@v6
        with: {python-version: "3.13"}
      - run: pip install tools/edgewise-*.whl
      - uses: actions/download-artifact@v7
        with: {pattern: record-*, path: .edgewise/runs, merge-multiple: true}
      - run: |
          edgewise report .edgewise/runs/* --format markdown --output - >> "$GITHUB_STEP_SUMMARY"
          edgewise report .edgewise/runs/* --output report.html
      - uses: actions/upload-artifact@v6
        with: {name: report, path: report.html, overwrite: true}
      - if: ${{ needs.plan.result != 'success' || needs.test.result != 'success' }}
        run: exit 1
