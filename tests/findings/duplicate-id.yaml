subgraphs:
  checks: {nodes: {lint: {run: ruff check}}}
nodes:
  api: {use: checks}
  api/lint: {run: mypy}
  "caf\u00e9": {}
  "cafe\u0301": {}
