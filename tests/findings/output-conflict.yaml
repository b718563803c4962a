nodes:
  build: {run: make, outputs: [dist]}
  docs: {run: mkdocs build, outputs: [dist/docs]}
  format: {run: ruff format, inputs: [src], outputs: [src]}
  unpack: {run: tar xf all.tar, outputs: [.]}
  test: {run: pytest, matrix: {shard: [1, 2]}, reports: [junit.xml]}
