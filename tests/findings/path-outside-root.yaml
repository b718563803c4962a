nodes:
  build: {run: make, inputs: [../shared/config.h]}
