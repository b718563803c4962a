nodes:
  chrome: {run: pytest --browser=chrome}
  firefox:
    run: pytest --browser=firefox
    needs: {node: chrome, intent: load}
