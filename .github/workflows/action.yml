name: Action

# Runs action.yml against the release that was just published.
on:
  workflow_run:
    workflows: [Release]
    types: [completed]
  workflow_dispatch:

permissions:
  contents: read

jobs:
  check:
    if: ${{ github.event_name == 'workflow_dispatch' || github.event.workflow_run.conclusion == 'success' }}
    runs-on: ubuntu-24.04
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v6
        with:
          persist-credentials: false
      - uses: ./
        id: check
        with:
          files: crates/check/tests/fixtures/first-apply.plan.json
          offline: true
      - run: grep outlives-instance "$REPORT"
        env:
          REPORT: ${{ steps.check.outputs.report }}
