# Copy into .gitlab-ci.yml, and plans/examples/environments to plans/.
# Set the variable ROUTEGATE_ARCHIVE to the URL at which you keep
# routegate-linux-amd64.tar.gz from `make dist`. Scope these to each of the three environments:
# REDIS_CLUSTER_URL, REDIS_PASSWORD, KUBECONFIG, and REDIS_TLS_CA_BASE64 for a private authority.
.routegate:
  image: buildpack-deps:curl
  before_script:
    - curl -fsSL "$ROUTEGATE_ARCHIVE" | tar -xz --strip-components 1 routegate-linux-amd64/routegate

# Its runner must reach Redis and every publisher.
.each-environment:
  extends: .routegate
  needs: [validate]
  parallel:
    matrix:
      - TARGET: [staging, production-eu, production-us]
  variables:
    PLAN: plans/$TARGET.yaml
    REDIS_TLS_ENABLED: "true"

validate:
  extends: .routegate
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - ./routegate validate plans/staging.yaml plans/production-eu.yaml plans/production-us.yaml

# Give your deploy job `needs: [preflight]`.
preflight:
  extends: .each-environment
  environment: {name: $TARGET, action: verify}
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - ./routegate preflight -f "$PLAN" --timeout 10m --report junit=routegate.xml
  artifacts:
    when: always
    reports: {junit: routegate.xml}

# Start it by hand, with TICKET set to the change ticket. Attach its artifacts to that ticket.
apply:
  extends: .each-environment
  environment: {name: $TARGET}
  rules:
    - {if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH, when: manual, allow_failure: true}
  script:
    - ./routegate apply -f "$PLAN" --reason "$TICKET" --timeout 10m --report markdown=evidence.md --report json=evidence.json
  artifacts:
    when: always
    paths: [evidence.md, evidence.json]
