nodes:
  build: {run: make}
  test: {run: pytest, needs: [biuld, database]}
  docs: {run: mkdocs build, needs: biuld}
  pack: {run: make dist, needs: "build, test"}
