- id: edgewise-check
  name: edgewise check
  description: Report everything that is wrong with a changed graph or its settings
  entry: python -P -m edgewise.cli.hook
  language: python
  files: (^|/)edgewise\.(ya?ml|json|toml|config\.toml)$
