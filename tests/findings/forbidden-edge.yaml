nodes:
  web:
  core: {needs: web}
