nodes:
  test:
    run: [pytest, --browser=${{ params.browser }}]
