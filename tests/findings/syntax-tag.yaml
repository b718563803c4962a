nodes:
  build:
    inputs:
      - src/**
      - !src/generated
