/**
 * Types whose removal or replacement loses no data and no part of a network: CloudFormation can make each again from the template.
 * Every other type, custom resources and new ones included, counts as holding data.
 */
const HARMLESS: Record<string, string> = {
  ApiGateway: "Account Authorizer BasePathMapping Deployment GatewayResponse Method Model RequestValidator Resource Stage",
  ApiGatewayV2: "ApiMapping Authorizer Deployment Integration IntegrationResponse Model Route RouteResponse Stage",
  AppSync: "DataSource FunctionConfiguration GraphQLSchema Resolver",
  ApplicationAutoScaling: "ScalableTarget ScalingPolicy",
  AutoScaling: "LaunchConfiguration LifecycleHook ScalingPolicy ScheduledAction",
  Batch: "JobDefinition",
  CDK: "Metadata",
  CloudFormation: "Macro WaitCondition WaitConditionHandle",
  CloudFront: "CachePolicy Function OriginAccessControl OriginRequestPolicy ResponseHeadersPolicy",
  CloudWatch: "Alarm AnomalyDetector CompositeAlarm Dashboard",
  CodeBuild: "Project",
  Config: "ConfigRule",
  EC2: "LaunchTemplate",
  ECS: "TaskDefinition",
  ElasticLoadBalancingV2: "ListenerCertificate ListenerRule",
  Events: "EventBusPolicy Rule",
  IAM: "GroupPolicy InstanceProfile ManagedPolicy Policy Role RolePolicy UserPolicy UserToGroupAddition",
  KMS: "Alias",
  Lambda: "Alias EventInvokeConfig EventSourceMapping Function LayerVersion LayerVersionPermission Permission Version",
  Logs: "MetricFilter QueryDefinition ResourcePolicy SubscriptionFilter",
  S3: "BucketPolicy",
  SNS: "Subscription Topic TopicInlinePolicy TopicPolicy",
  SQS: "QueueInlinePolicy QueuePolicy",
  Scheduler: "Schedule",
  SecretsManager: "ResourcePolicy RotationSchedule",
  StepFunctions: "Activity StateMachine StateMachineAlias StateMachineVersion",
};

const TYPES = new Set(
  Object.entries(HARMLESS).flatMap(([service, names]) => names.split(" ").map((name) => `AWS::${service}::${name}`)),
);

export function losesNothing(type: string | undefined): boolean {
  return TYPES.has(type ?? "");
}
