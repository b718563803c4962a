params:
  browser: {default: firefox}
nodes:
  test:
    run: pytest --browser=${{ params.browser }}
