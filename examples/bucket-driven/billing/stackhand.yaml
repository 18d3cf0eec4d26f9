# yaml-language-server: $schema=../../../dist/stackhand.schema.json
defaults:
  kind: stack
  tags: { team: billing }

resources:
  invoices:
    template: invoices.yaml
  invoice-alarms:
    template: alarms.yaml
    parameters:
      TableName: { $output: invoices.TableName }
