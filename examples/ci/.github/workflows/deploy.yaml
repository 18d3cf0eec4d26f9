# Set these variables in the repository: AWS_ACCOUNT_ID, AWS_REGION, PLAN_ROLE_ARN, APPLY_ROLE_ARN, and STACKHAND_PACKAGE,
# the URL of your `npm pack` tarball of Stackhand.
name: deploy

on:
  pull_request:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      approve:
        description: The plan ids to approve, with spaces between them

permissions:
  contents: read
  id-token: write

env:
  AWS_ACCOUNT_ID: ${{ vars.AWS_ACCOUNT_ID }}
  STACKHAND_PACKAGE: ${{ vars.STACKHAND_PACKAGE }}

jobs:
  plan:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 24 }
      - id: install
        run: npm install --global "${STACKHAND_PACKAGE:?}"
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars.PLAN_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
      - run: stackhand validate
      - run: stackhand plan --markdown >> "$GITHUB_STEP_SUMMARY"

  apply:
    if: github.event_name != 'pull_request' && github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    # Each runner has a ledger of its own, so GitHub keeps runs apart.
    concurrency: apply
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with: { node-version: 24 }
      - id: install
        run: npm install --global "${STACKHAND_PACKAGE:?}"
      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: ${{ vars.APPLY_ROLE_ARN }}
          aws-region: ${{ vars.AWS_REGION }}
      - name: Apply. Exit code 3 means that a loss needs approval
        env:
          APPROVE: ${{ inputs.approve }}
        run: |
          approvals=()
          for id in $APPROVE; do approvals+=("--approve=$id"); done
          stackhand apply "${approvals[@]}"
      - if: always()
        run: stackhand report --output report.html
      - if: always()
        uses: actions/upload-artifact@v4
        with: { name: report, path: report.html }
