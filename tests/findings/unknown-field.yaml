defaults:
  needs: setup
subgraphs:
  checks: {nodes: {lint: {run: ruff check}}}
nodes:
  build: {run: make, tiemout: 5m}
  test: {run: pytest, depends_on: build, owner: me}
  checks: {use: checks, timeout: 5m}
