Parameters:
  Retention: { Type: Number }
Conditions:
  TooLong: !Equals [!Ref Retention, "9999999"]
Resources:
  Queue:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: !Ref Retention
    # Tells the demo's simulated CloudFormation to refuse what SQS would refuse.
    Metadata:
      Fake:
        Seconds: 1
        Fail: !If [TooLong, "MessageRetentionPeriod must be at most 1209600 seconds", ""]
Outputs:
  Retention: { Value: !Ref Retention }
