nodes:
  build: {run: make, outputs: [dist]}
  test: {run: pytest, inputs: [tests, dist/app]}
  e2e: {run: ./e2e, inputs: ["dist/**"], needs: {node: build, intent: cost_gate}}
