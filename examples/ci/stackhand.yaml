# yaml-language-server: $schema=../../dist/stackhand.schema.json
defaults:
  # Credentials for any other account are refused.
  account: { $env: AWS_ACCOUNT_ID }

resources:
  artifacts:
    kind: stack
    template: artifacts.yaml
