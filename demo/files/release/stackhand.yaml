environments:
  dev: {}
  staging: { alarms: [jobs-errors] }
  prod: { approval: true }
resources:
  jobs:
    kind: stack
    name: jobs-${environment}
    template: jobs.yaml
    parameters:
      Release: "1"
