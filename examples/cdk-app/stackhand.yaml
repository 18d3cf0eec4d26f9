# yaml-language-server: $schema=../../dist/stackhand.schema.json
# Run `cdk synth` first. The app alone needs no manifest: `stackhand apply cdk.out`.
resources:
  app:
    kind: cdk
    assembly: cdk.out
  alarms:
    kind: stack
    template: alarms.yaml
    parameters:
      FunctionName: { $output: app/Api.FunctionName }
