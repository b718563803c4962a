# Edgewise's own checks. After `make install`, `.venv/bin/edgewise run` redoes only what a change concerns.
defaults:
  env:
    PYO3_PYTHON: ${{ paths.root }}/.venv/bin/python

nodes:
  install:
    description: The package and its tools, in .venv
    run: make --silent install .venv/.has-lint .venv/.has-test
    inputs: [pyproject.toml, Makefile]
    cache: false

  ruff:
    run: .venv/bin/ruff check && .venv/bin/ruff format --check
    inputs: [pyproject.toml, "**/*.{py,pyi,md}", "!target"]
    needs: install
    tags: lint

  mypy:
    run: [.venv/bin/mypy]
    inputs: [pyproject.toml, "python/**/*.{py,pyi}"]
    needs: install
    tags: lint

  rustfmt:
    run: [cargo, fmt, --check]
    inputs: [rustfmt.toml, "rust/**/*.rs"]
    needs: install
    tags: lint

  clippy:
    run: [cargo, clippy, --locked, --workspace, --all-targets, --, -D, warnings]
    inputs: [Cargo.toml, Cargo.lock, rust]
    needs: install
    locks: cargo
    tags: lint

  wheel:
    run: [.venv/bin/maturin, build, --release, --out, dist/wheel]
    inputs: ["Cargo.*", rust, pyproject.toml, README.md, LICENSE, python, "!python/**/*.so"]
    tools: [cargo]
    outputs: [dist/wheel]
    needs:
      - install
      - {node: clippy, intent: cost_gate, why: a release build takes minutes}
    locks: cargo

  rust-tests:
    run: [cargo, test, --locked, --workspace, --exclude, edgewise-bindings]
    inputs: [Cargo.toml, Cargo.lock, rust]
    observe: false # they test the observer, which can't run under another
    needs: install
    locks: cargo
    tags: test

  python-tests:
    run: [.venv/bin/python, -m, pytest, --junitxml=target/junit.xml]
    inputs: [pyproject.toml, "*.md", benches, docs, examples, python, tests, edgewise.yaml]
    reports: [target/junit.xml]
    observe: false
    needs:
      - install
      - {node: ruff, intent: cost_gate, why: a typo shows there in a second}
    tags: test
