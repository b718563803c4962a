nodes:
  build: {run: make}
  test: {run: pytest}
  build: {run: make all}
