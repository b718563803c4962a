nodes:
  lint: {run: ruff check}
  test:
    needs:
      - lint
      - {node: lint, intent: cost_gate}
