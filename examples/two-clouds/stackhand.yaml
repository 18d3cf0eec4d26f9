# yaml-language-server: $schema=../../dist/stackhand.schema.json
defaults:
  tags: { system: media }

resources:
  media:
    kind: azure
    resourceGroup: stackhand-example-media
    location: westeurope
    template: media.bicep
    parametersFile: media.bicepparam
    # The group holds nothing else, so destroy may take it too.
    deleteGroup: true

  edge:
    kind: stack
    template: edge.yaml
    parameters:
      OriginHost: { $output: media.blobHost }
