include:
  - remote: https://example.com/shared.yml
build:
  script: make
