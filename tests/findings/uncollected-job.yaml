on: pull_request
jobs:
  lint: &job {runs-on: ubuntu-latest, steps: [{run: make}]}
  build: *job
  test: *job
  docs: *job
  e2e: *job
  all-green:
    if: always()
    needs: [lint, build, test, docs]
    runs-on: ubuntu-latest
    steps:
      - run: exit 1
        if: contains(needs.*.result, 'failure')
