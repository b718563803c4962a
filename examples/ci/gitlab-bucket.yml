# Shards that share a bucket. The default branch writes to it, and merge requests only read.
#
# A merge request can edit this file, so make the two CACHE_WRITER_ variables protected, and give the
# two CACHE_READER_ ones a key that can't write.
workflow:
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH

default:
  image: python:3.13
  before_script:
    - pip install tools/edgewise-*.whl obstore

test:
  parallel: 4
  variables:
    AWS_REGION: us-east-1
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      variables:
        EDGEWISE_PROFILE: main
        AWS_ACCESS_KEY_ID: $CACHE_WRITER_ID
        AWS_SECRET_ACCESS_KEY: $CACHE_WRITER_SECRET
    - variables:
        EDGEWISE_PROFILE: review
        AWS_ACCESS_KEY_ID: $CACHE_READER_ID
        AWS_SECRET_ACCESS_KEY: $CACHE_READER_SECRET
      when: on_success
  script:
    - edgewise run test --shard "$CI_NODE_INDEX/$CI_NODE_TOTAL" --restore needed --junit edgewise.xml
  artifacts:
    when: always
    paths: [.edgewise/runs]
    exclude: [".edgewise/runs/*/outputs/**/*"]
    reports:
      junit: edgewise.xml

report:
  needs: [test]
  when: always
  script:
    - edgewise report .edgewise/runs/* --output report.html
  artifacts:
    paths: [report.html]
