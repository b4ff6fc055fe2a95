# Copy into .gitlab-ci.yml, and plans/examples/environments to plans/.
# Set the variable ROUTEGATE_ARCHIVE to the URL at which you keep
# routegate-linux-amd64.tar.gz from `make dist`. Scope these to each of the three environments:
# REDIS_CLUSTER_URL, REDIS_PASSWORD, KUBECONFIG, and REDIS_TLS_CA_BASE64 for a private authority.
# Put your own deploy in place of ./deploy, and start a rollout with "New pipeline".
stages: [validate, check, deploy, wait, apply]

variables:
  TARGET:
    description: Where to roll out
    value: staging
    options: [staging, production-eu, production-us]
  TICKET:
    description: The change ticket
  DEPLOY:
    description: Check and deploy first. Turn this off to apply an edited plan
    value: "true"
    options: ["true", "false"]

.routegate:
  image: buildpack-deps:curl
  before_script:
    - curl -fsSL "$ROUTEGATE_ARCHIVE" | tar -xz --strip-components 1 routegate-linux-amd64/routegate

# Its runner must reach Redis and every publisher.
.rollout:
  extends: .routegate
  environment: {name: $TARGET, action: verify}
  rules:
    - if: $CI_PIPELINE_SOURCE == "web"
  variables:
    PLAN: plans/$TARGET.yaml
    REDIS_TLS_ENABLED: "true"

validate:
  extends: .routegate
  stage: validate
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
    - if: $CI_PIPELINE_SOURCE == "web"
  script:
    - ./routegate validate plans/staging.yaml plans/production-eu.yaml plans/production-us.yaml

check:
  extends: .rollout
  stage: check
  rules: &deploying
    - if: $CI_PIPELINE_SOURCE == "web" && $DEPLOY == "true"
  script:
    - ./routegate preflight --before-deploy -f "$PLAN" --timeout 10m --report junit=routegate.xml
  artifacts:
    when: always
    reports: {junit: routegate.xml}

deploy:
  stage: deploy
  environment: {name: $TARGET}
  rules: *deploying
  script:
    - ./deploy "$TARGET"

wait:
  extends: .rollout
  stage: wait
  timeout: 13h # old builds drain for hours
  script:
    - ./routegate verify -f "$PLAN" --wait 12h

# Attach its artifacts to the change ticket.
apply:
  extends: .rollout
  stage: apply
  script:
    - ./routegate apply -f "$PLAN" --reason "$TICKET" --wait 10m --timeout 20m --report markdown=evidence.md --report json=evidence.json
  artifacts:
    when: always
    paths: [evidence.md, evidence.json]
