# yaml-language-server: $schema=../../dist/stackhand.schema.json
resources:
  greeter:
    kind: stack
    # After `sam build`, name .aws-sam/build/template.yaml instead.
    template: template.yaml
