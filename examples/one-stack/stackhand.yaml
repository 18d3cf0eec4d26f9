# yaml-language-server: $schema=../../dist/stackhand.schema.json
resources:
  orders:
    kind: stack
    template: orders.yaml
    parameters:
      VisibilitySeconds: 60
    tags:
      team: shop
