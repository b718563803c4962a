params:
  browser: {default: firefox}
  label: {default: "${{ params.browser }}"}
nodes:
  version: {run: ./version}
  test:
    run:
      - ${{ params.brwser }}
      - ${{ nodes.version }}
      - ${{ github.sha }}
      - ${{ matrix.os }}
  pack:
    run: [./pack, "${{ nodes.version.value }}"]
