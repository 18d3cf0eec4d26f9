AWSTemplateFormatVersion: "2010-09-09"
Description: Tells a topic when writes to a table are throttled

Parameters:
  TableName:
    Type: String

Resources:
  Topic:
    Type: AWS::SNS::Topic
  Throttled:
    Type: AWS::CloudWatch::Alarm
    Properties:
      Namespace: AWS/DynamoDB
      MetricName: WriteThrottleEvents
      Dimensions: [{ Name: TableName, Value: !Ref TableName }]
      Statistic: Sum
      Period: 300
      EvaluationPeriods: 1
      Threshold: 0
      ComparisonOperator: GreaterThanThreshold
      TreatMissingData: notBreaching
      AlarmActions: [!Ref Topic]
