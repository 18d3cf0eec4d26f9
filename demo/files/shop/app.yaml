Parameters:
  VpcId: { Type: String }
  AssetsHost: { Type: String }
  TableName: { Type: String }
Resources:
  Web:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: The shop's web servers
      VpcId: !Ref VpcId
  Table:
    Type: AWS::DynamoDB::Table
    Properties:
      TableName: !Ref TableName
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions: [{ AttributeName: id, AttributeType: S }]
      KeySchema: [{ AttributeName: id, KeyType: HASH }]
Outputs:
  Network: { Value: !Ref VpcId }
  AssetsUrl: { Value: !Sub "https://${AssetsHost}" }
  Table: { Value: !Ref Table }
