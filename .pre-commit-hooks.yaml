- id: edgewise-check
  name: edgewise check
  description: Report everything that is wrong with the graphs that a change concerns
  entry: python -P -m edgewise.cli.hook
  language: python
  files: |
    (?x)(^|/)(
      edgewise\.(ya?ml|json|toml|config\.toml|baseline)
      |package\.json|pnpm-workspace\.yaml|Cargo\.(toml|lock)|pyproject\.toml|uv\.lock|go\.(mod|work)
      |\.gitlab-ci\.yml|\.github/workflows/[^/]+\.ya?ml
    )$
