# One graph for every host. On a laptop with no budget, `e2e` is unfunded; in CI it runs.
nodes:
  lint:
    description: Check the syntax of the source
    run: sh -n src/greet.sh
    estimate: 1s

  build:
    description: Make the program
    run: mkdir -p dist && cp src/greet.sh dist/greet && chmod +x dist/greet
    inputs: [src/greet.sh]
    outputs: [dist]
    estimate: 5s

  e2e:
    description: Use the program as a user would
    run: test "$(dist/greet world)" = "Hello, world!" && echo "the greeting is right"
    needs:
      - build
      - {node: lint, intent: cost_gate, why: paid test minutes}
    cost: 4.5
    estimate: 1m
