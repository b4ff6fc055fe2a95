# Copy to .github/workflows/routegate.yml. Set the variable ROUTEGATE_ARCHIVE to
# the URL at which you keep routegate-linux-amd64.tar.gz from `make dist`.
name: routegate
on:
  pull_request:
  push:
    branches: [main]
permissions:
  contents: read
env:
  ROUTEGATE_ARCHIVE: ${{ vars.ROUTEGATE_ARCHIVE }}
defaults:
  run:
    shell: bash

jobs:
  plan:
    runs-on: ubuntu-latest
    services:
      redis:
        image: redis:8
        ports: ["6379:6379"]
        options: --health-cmd "redis-cli ping" --health-interval 1s
    steps:
      - uses: actions/checkout@v4
      - run: curl -fsSL "$ROUTEGATE_ARCHIVE" | tar -xz --strip-components 1 routegate-linux-amd64/routegate
      - name: Check the plan and its pins
        run: ./routegate validate
      - name: Prove the scripts on a throwaway Redis
        run: ./routegate pin --redis redis://127.0.0.1:6379

  preflight:
    if: github.event_name == 'push'
    needs: plan
    runs-on: self-hosted # it must reach Redis and every publisher
    environment: production
    env:
      REDIS_URL: ${{ vars.REDIS_URL }}
      REDIS_PASSWORD: ${{ secrets.REDIS_PASSWORD }}
    steps:
      - uses: actions/checkout@v4
      - run: curl -fsSL "$ROUTEGATE_ARCHIVE" | tar -xz --strip-components 1 routegate-linux-amd64/routegate
      - name: Is the fleet ready?
        run: ./routegate preflight --timeout 10m --report "markdown=$GITHUB_STEP_SUMMARY" --report junit=routegate.xml
      - uses: actions/upload-artifact@v4
        if: always()
        with:
          name: routegate
          path: routegate.xml
  # Give your deploy job `needs: preflight`.
