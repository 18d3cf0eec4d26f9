Parameters:
  Retention: { Type: Number }
Conditions:
  TooShort: !Equals [!Ref Retention, "5"]
Resources:
  Queue:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: !Ref Retention
    # Tells the demo's simulated CloudFormation to refuse what SQS would refuse.
    Metadata:
      Fake:
        Seconds: 1
        Fail: !If [TooShort, "MessageRetentionPeriod must be at least 60 seconds", ""]
Outputs:
  Retention: { Value: !Ref Retention }
