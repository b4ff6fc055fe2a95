# Copy to .github/workflows/routegate.yml, and plans/examples/environments to plans/.
# Set the variable ROUTEGATE_ARCHIVE to the URL at which you keep
# routegate-linux-amd64.tar.gz from `make dist`. Give each of the three
# environments its own REDIS_* variables and secret.
name: routegate
on:
  pull_request:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      environment:
        description: Where to open or update the gate
        type: choice
        options: [staging, production-eu, production-us]
      ticket:
        description: The change ticket
        required: true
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
      - name: Check the plans and their scripts
        run: ./routegate validate plans/staging.yaml plans/production-eu.yaml plans/production-us.yaml

  # Give your deploy job `needs: preflight`.
  preflight:
    if: github.event_name == 'push'
    needs: validate
    strategy:
      fail-fast: false
      matrix:
        environment: [staging, production-eu, production-us]
    runs-on: self-hosted # it must reach Redis and every publisher, and have the plans' Kubernetes contexts
    environment: ${{ matrix.environment }}
    env:
      PLAN: plans/${{ matrix.environment }}.yaml
      REDIS_CLUSTER_URL: ${{ vars.REDIS_CLUSTER_URL }}
      REDIS_TLS_ENABLED: "true"
      REDIS_TLS_CA_BASE64: ${{ vars.REDIS_TLS_CA_BASE64 }} # empty for a public authority
      REDIS_PASSWORD: ${{ secrets.REDIS_PASSWORD }}
    steps:
      - uses: actions/checkout@v4
      - run: curl -fsSL "$ROUTEGATE_ARCHIVE" | tar -xz --strip-components 1 routegate-linux-amd64/routegate
      - name: Is the fleet ready?
        run: ./routegate preflight -f "$PLAN" --timeout 10m --report "markdown=$GITHUB_STEP_SUMMARY" --report junit=routegate.xml
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: preflight-${{ matrix.environment }}
          path: routegate.xml

  apply:
    if: github.event_name == 'workflow_dispatch'
    needs: validate
    runs-on: self-hosted
    environment: ${{ inputs.environment }}
    env:
      PLAN: plans/${{ inputs.environment }}.yaml
      TICKET: ${{ inputs.ticket }}
      REDIS_CLUSTER_URL: ${{ vars.REDIS_CLUSTER_URL }}
      REDIS_TLS_ENABLED: "true"
      REDIS_TLS_CA_BASE64: ${{ vars.REDIS_TLS_CA_BASE64 }}
      REDIS_PASSWORD: ${{ secrets.REDIS_PASSWORD }}
    steps:
      - uses: actions/checkout@v4
      - run: curl -fsSL "$ROUTEGATE_ARCHIVE" | tar -xz --strip-components 1 routegate-linux-amd64/routegate
      - name: Open or update the gate
        run: ./routegate apply -f "$PLAN" --reason "$TICKET" --timeout 10m --report markdown=evidence.md --report json=evidence.json
      - name: Keep the evidence for the change ticket
        uses: actions/upload-artifact@v4
        if: always()
        with:
          name: evidence-${{ inputs.environment }}
          path: evidence.*
