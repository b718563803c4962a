nodes:
  api: {needs: models}
  models: {needs: schema}
  schema: {needs: api}
  lint: {needs: lint}
