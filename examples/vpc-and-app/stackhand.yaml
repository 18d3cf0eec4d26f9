# yaml-language-server: $schema=../../dist/stackhand.schema.json
defaults:
  region: eu-west-1
  tags: { system: storefront }

resources:
  network:
    kind: vpc
    cidr: 10.20.0.0/16
    dnsHostnames: true
    internetGateway: true
    subnets:
      - { name: web-a, cidr: 10.20.1.0/24, az: eu-west-1a, publicIps: true }
      - { name: web-b, cidr: 10.20.2.0/24, az: eu-west-1b, publicIps: true }
    routeTables:
      - name: public
        subnets: [web-a, web-b]
        routes: [{ destination: 0.0.0.0/0, target: igw }]

  storefront:
    kind: stack
    template: storefront.yaml
    parameters:
      # A reference also sets the order: the network is made first, and deleted last.
      VpcId: { $output: network.vpcId }
      SubnetIds: { $output: network.subnetIds }
