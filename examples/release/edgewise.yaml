# A release pipeline. `edgewise run` builds and tests; only `edgewise run deploy cleanup` publishes.
# The "servers" are folders under published/, so that it runs anywhere.
params:
  version: {type: string, default: 1.4.0, description: "With a suffix, as in 1.5.0-rc1, it goes to the beta channel"}
  platforms: {type: list, items: string, choices: [linux, macos, windows], default: [linux, macos], min_items: 1}

defaults:
  timeout: 10m
  estimate: 1s

default: [package]

subgraphs:
  package:
    description: Build and try the program for one platform
    params:
      platform: {type: string}
      version: {type: string}
    nodes:
      build:
        run: [sh, scripts/build.sh, "${{ params.platform }}", "${{ params.version }}"]
        inputs: [scripts/build.sh, src]
        outputs: ["dist/${{ params.platform }}"]
        estimate: 40s
      test:
        run: test "$(sh "dist/$PLATFORM/hello" --version)" = "$VERSION"
        env: {PLATFORM: "${{ params.platform }}", VERSION: "${{ params.version }}"}
        needs:
          - build
          - {node: lint, intent: cost_gate, why: test machines are paid by the minute}
        cost: 2
        estimate: 3m

nodes:
  lint:
    description: Check the syntax of the source
    run: sh -n src/hello.sh

  package:
    description: Build and test for every platform
    use: package
    matrix: {platform: "${{ params.platforms }}"}
    with: {platform: "${{ matrix.platform }}", version: "${{ params.version }}"}

  stage:
    description: Gather what is to be published
    run: [sh, scripts/stage.sh, "${{ params.platforms }}"]
    needs: package

  channel:
    description: Choose the channel from the version
    run: case "$VERSION" in *-*) echo '"beta"' ;; *) echo '"stable"' ;; esac > "$EDGEWISE_VALUE"
    env: {VERSION: "${{ params.version }}"}
    choices: [beta, stable]

  notes:
    description: Write release notes, for a stable release only
    run: echo "Release $VERSION" > staging/NOTES
    env: {VERSION: "${{ params.version }}"}
    needs: [stage, {node: channel, when: stable}]

  deploy:
    description: Publish to the chosen channel
    run: [sh, scripts/deploy.sh, "${{ nodes.channel.value }}", "${{ params.version }}"]
    needs: [stage, channel, notes]
    trigger: none_failed
    effect: true
    locks: [server]

  cleanup:
    description: Remove the staging folder, whatever happened
    run: rm -rf staging
    needs: deploy
    trigger: all_done
