AWSTemplateFormatVersion: "2010-09-09"
Description: CloudFront in front of an Azure storage account, for links that carry their own signature

Parameters:
  OriginHost:
    Type: String

Resources:
  Caching:
    Type: AWS::CloudFront::CachePolicy
    Properties:
      CachePolicyConfig:
        Name: !Sub ${AWS::StackName}-${AWS::Region}
        MinTTL: 0
        DefaultTTL: 300
        MaxTTL: 300
        ParametersInCacheKeyAndForwardedToOrigin:
          EnableAcceptEncodingGzip: false
          CookiesConfig: { CookieBehavior: none }
          HeadersConfig: { HeaderBehavior: none }
          QueryStringsConfig: { QueryStringBehavior: all }
  Distribution:
    Type: AWS::CloudFront::Distribution
    Properties:
      DistributionConfig:
        Enabled: true
        Origins:
          - Id: media
            DomainName: !Ref OriginHost
            CustomOriginConfig: { OriginProtocolPolicy: https-only, OriginSSLProtocols: [TLSv1.2] }
        DefaultCacheBehavior:
          TargetOriginId: media
          ViewerProtocolPolicy: https-only
          CachePolicyId: !Ref Caching

Outputs:
  Url:
    Value: !Sub https://${Distribution.DomainName}
