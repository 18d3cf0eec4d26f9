// Named here so that a lazy import bundles these two and not the whole client.
export { CloudWatchClient, DescribeAlarmsCommand } from "@aws-sdk/client-cloudwatch";
