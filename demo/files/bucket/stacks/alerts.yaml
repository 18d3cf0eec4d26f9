Parameters:
  Subject: { Type: String }
Resources:
  Topic:
    Type: AWS::SNS::Topic
    Properties:
      Tags: [{ Key: subject, Value: !Ref Subject }]
