Parameters:
  Release: { Type: String }
Resources:
  Topic:
    Type: AWS::SNS::Topic
    Properties:
      Tags: [{ Key: release, Value: !Ref Release }]
