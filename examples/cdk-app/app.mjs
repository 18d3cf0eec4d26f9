import { App, CfnOutput, Stack, aws_lambda as lambda, aws_sqs as sqs } from "aws-cdk-lib";

const app = new App({ outdir: "cdk.out" });

const data = new Stack(app, "Data");
const greetings = new sqs.Queue(data, "Greetings");

const api = new Stack(app, "Api");
const greeter = new lambda.Function(api, "Greeter", {
  code: lambda.Code.fromAsset("greeter"),
  handler: "index.handler",
  runtime: lambda.Runtime.NODEJS_22_X,
  environment: { QUEUE_URL: greetings.queueUrl },
});
new CfnOutput(api, "FunctionName", { value: greeter.functionName });

app.synth();
