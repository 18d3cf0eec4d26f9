AWSTemplateFormatVersion: "2010-09-09"
Description: A log group. Its file's name is its stack's name, and it needs no manifest

Parameters:
  RetentionDays:
    Type: Number
    AllowedValues: [30, 90, 365]

Resources:
  Log:
    Type: AWS::Logs::LogGroup
    Properties:
      RetentionInDays: !Ref RetentionDays

Outputs:
  LogGroup:
    Value: !Ref Log
