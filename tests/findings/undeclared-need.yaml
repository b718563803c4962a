on: push
jobs:
  build:
    runs-on: ubuntu-latest
    steps: [{run: make}]
  test:
    runs-on: ubuntu-latest
    if: needs.build.result == 'success'
    steps: [{run: make test}]
