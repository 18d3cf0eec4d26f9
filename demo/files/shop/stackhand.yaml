resources:
  network:
    kind: vpc
    cidr: 10.0.0.0/16
    subnets:
      - { name: web-a, cidr: 10.0.1.0/24, az: us-east-1a }
  assets:
    kind: azure
    resourceGroup: shop-assets
    location: westeurope
    template: assets.json
  app:
    kind: stack
    template: app.yaml
    parameters:
      VpcId: { $output: network.vpcId }
      AssetsHost: { $output: assets.hostname }
      TableName: carts
