AWSTemplateFormatVersion: "2010-09-09"
Description: Where builds are kept

Resources:
  Releases:
    Type: AWS::S3::Bucket
    Properties:
      VersioningConfiguration: { Status: Enabled }
  # Taking this one out loses data, so the workflow stops for approval.
  Previews:
    Type: AWS::S3::Bucket
    Properties:
      LifecycleConfiguration:
        Rules: [{ Status: Enabled, ExpirationInDays: 14 }]
