# Copy into .gitlab-ci.yml. Set the variable ROUTEGATE_ARCHIVE to the URL at which
# you keep routegate-linux-amd64.tar.gz from `make dist`, and give the production
# environment REDIS_URL and REDIS_PASSWORD.
.routegate:
  image: buildpack-deps:curl
  before_script:
    - curl -fsSL "$ROUTEGATE_ARCHIVE" | tar -xz --strip-components 1 routegate-linux-amd64/routegate

plan:
  extends: .routegate
  services: [redis:8]
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - ./routegate validate
    - ./routegate pin --redis redis://redis:6379

# Give your deploy job `needs: [preflight]`.
preflight:
  extends: .routegate
  environment: {name: production, action: verify}
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - ./routegate preflight --timeout 10m --report junit=routegate.xml
  artifacts:
    when: always
    reports: {junit: routegate.xml}
