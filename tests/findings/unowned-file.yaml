nodes:
  build: {run: make, inputs: [src]}
