nodes:
  test: {run: pytest, resources: {memory: 8GiB}}
