# Shards that each keep their store in GitLab's own cache. By default GitLab keeps the caches of protected
# branches apart, so merge requests share one among themselves, and can't write that of the default branch.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

test:
  image: python:3.13
  parallel: 2
  cache:
    key: edgewise-$CI_NODE_INDEX
    paths: [.edgewise/store]
    when: always
  script:
    - pip install tools/edgewise-*.whl
    - edgewise run test --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" --junit edgewise.xml
  artifacts:
    when: always
    reports:
      junit: edgewise.xml
