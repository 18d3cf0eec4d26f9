Transform: AWS::Serverless-2016-10-31
Description: A function whose code is in a folder beside this template

Resources:
  Greeter:
    Type: AWS::Serverless::Function
    Properties:
      CodeUri: src/
      Handler: index.handler
      Runtime: nodejs22.x

Outputs:
  FunctionName:
    Value: !Ref Greeter
