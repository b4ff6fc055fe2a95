# Copy to .github/workflows/routegate.yml, and plans/examples/environments to plans/.
# Set the variable ROUTEGATE_ARCHIVE to the URL at which you keep
# routegate-linux-amd64.tar.gz from `make dist`. Give each of the three
# environments its own REDIS_* variables and secret. Put your own deploy in place of ./deploy.
name: routegate
on:
  pull_request:
  workflow_dispatch:
    inputs:
      environment:
        description: Where to roll out
        type: choice
        options: [staging, production-eu, production-us]
      ticket:
        description: The change ticket
        required: true
      deploy:
        description: Check and deploy first. Turn this off to apply an edited plan, or to go on waiting
        type: boolean
        default: true
permissions:
  contents: read
env:
  ROUTEGATE_ARCHIVE: ${{ vars.ROUTEGATE_ARCHIVE }}
defaults:
  run:
    shell: bash

jobs:
  validate:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - run: curl -fsSL "$ROUTEGATE_ARCHIVE" | tar -xz --strip-components 1 routegate-linux-amd64/routegate
      - name: Validate the plans and their scripts
        run: ./routegate validate plans/staging.yaml plans/production-eu.yaml plans/production-us.yaml

  rollout:
    if: github.event_name == 'workflow_dispatch'
    needs: validate
    runs-on: self-hosted # it must reach Redis and every publisher, and have the plans' Kubernetes contexts
    timeout-minutes: 840 # old builds drain for hours
    environment: ${{ inputs.environment }}
    concurrency: rollout-${{ inputs.environment }}
    env:
      TARGET: ${{ inputs.environment }}
      PLAN: plans/${{ inputs.environment }}.yaml
      TICKET: ${{ inputs.ticket }}
      REDIS_CLUSTER_URL: ${{ vars.REDIS_CLUSTER_URL }}
      REDIS_TLS_ENABLED: "true"
      REDIS_TLS_CA_BASE64: ${{ vars.REDIS_TLS_CA_BASE64 }} # empty for a public authority
      REDIS_PASSWORD: ${{ secrets.REDIS_PASSWORD }}
    steps:
      - uses: actions/checkout@v4
      - run: curl -fsSL "$ROUTEGATE_ARCHIVE" | tar -xz --strip-components 1 routegate-linux-amd64/routegate
      - name: Check
        if: inputs.deploy
        run: ./routegate preflight --before-deploy -f "$PLAN" --timeout 10m --report "markdown=$GITHUB_STEP_SUMMARY"
      - name: Deploy
        if: inputs.deploy
        run: ./deploy "$TARGET"
      - name: Wait
        run: ./routegate verify -f "$PLAN" --wait 12h --report "markdown=$GITHUB_STEP_SUMMARY"
      - name: Apply
        run: ./routegate apply -f "$PLAN" --reason "$TICKET" --wait 10m --timeout 20m --report markdown=evidence.md --report json=evidence.json
      - name: Keep the evidence for the change ticket
        uses: actions/upload-artifact@v4
        if: always()
        with:
          name: evidence-${{ inputs.environment }}
          path: evidence.*
