on: push
jobs:
  build:
    runs-on: ubuntu-latest
    outputs: {version: "1.0"}
    steps: [{run: make}]
  publish:
    runs-on: ubuntu-latest
    needs: build
    steps:
      - run: ./publish ${{ needs.build.outputs.verison }}
