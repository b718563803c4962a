nodes:
  web: {needs: core}
  core:
