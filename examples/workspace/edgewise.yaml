# Two JavaScript members and two Python members, in one graph. Try `edgewise run`, edit a file, and run it again.
workspace: .

tasks:
  build: {script: build, needs: ^build, outputs: [dist]}
  test: {script: test, needs: build, cache: true}
  doctest:
    run: python3 -m doctest *.py
    members: tag:uv
    env: {PYTHONPATH: "${{ paths.root }}/python/words"}
    cache: true

  site#serve:
    script: serve
    needs: build
    service: {log: ready on port}
    timeout: 30s

  checker#e2e:
    run: python3 checker.py
    env: {PYTHONPATH: "${{ paths.root }}/python/words"}
    cache: true
    needs:
      - site#serve
      - {node: site#test, intent: cost_gate, why: no need to try a site that fails its own tests}
      - {node: doctest, intent: cost_gate}

default: [test, doctest, e2e]
