AWSTemplateFormatVersion: "2010-09-09"
Description: A work queue that sets aside the messages that keep failing

Parameters:
  VisibilitySeconds:
    Type: Number
    Default: 30
    MinValue: 0
    MaxValue: 43200

Resources:
  Queue:
    Type: AWS::SQS::Queue
    Properties:
      VisibilityTimeout: !Ref VisibilitySeconds
      RedrivePolicy:
        deadLetterTargetArn: !GetAtt DeadLetters.Arn
        maxReceiveCount: 5
  DeadLetters:
    Type: AWS::SQS::Queue
    Properties:
      MessageRetentionPeriod: 1209600

Outputs:
  QueueUrl:
    Value: !Ref Queue
