AWSTemplateFormatVersion: "2010-09-09"
Description: Invoices by their number

Resources:
  Table:
    Type: AWS::DynamoDB::Table
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions: [{ AttributeName: invoice, AttributeType: S }]
      KeySchema: [{ AttributeName: invoice, KeyType: HASH }]

Outputs:
  TableName:
    Value: !Ref Table
