import { Duration } from "aws-cdk-lib";
import {
  Alarm,
  AlarmStatusWidget,
  Dashboard,
  GraphWidget,
  LogQueryWidget,
  Metric as CloudWatchMetric,
  TreatMissingData,
  type IMetric,
} from "aws-cdk-lib/aws-cloudwatch";
import { SnsAction } from "aws-cdk-lib/aws-cloudwatch-actions";
import { Topic } from "aws-cdk-lib/aws-sns";
import type { IQueue } from "aws-cdk-lib/aws-sqs";
import type { StateMachine } from "aws-cdk-lib/aws-stepfunctions";
import { Construct } from "constructs";
import {
  METRICS_NAMESPACE,
  namesOf,
  type Address,
  type Metric,
} from "../core/installation/names.ts";
import type { MachineName } from "../core/ports/ports.ts";

export interface MonitoringProps {
  address: Address;
  machines: Record<MachineName, StateMachine>;
  deadLetters: Record<string, IQueue>;
  topic: string | undefined;
}

/** The alarms and the dashboard. */
export class Monitoring extends Construct {
  readonly alarms: Alarm[];

  constructor(
    scope: Construct,
    id: string,
    { address, machines, deadLetters, topic }: MonitoringProps,
  ) {
    super(scope, id);
    const names = namesOf(address);
    const ours = (metricName: Metric): IMetric =>
      new CloudWatchMetric({
        namespace: METRICS_NAMESPACE,
        metricName,
        dimensionsMap: { installation: address.name },
        statistic: "Sum",
        period: Duration.minutes(5),
      });
    // Failed `deploy` and `rollout` executions raise no alarm, because one that waits for approval
    // or is superseded fails too.
    const watched: [name: string, metric: IMetric, meaning: string][] = [
      [
        "RunsFailed",
        ours("RunsFailed"),
        "A run ended with a problem. `stackhand status --remote` shows where.",
      ],
      [
        "ReconcileFailed",
        machines.reconcile.metricFailed(),
        "An upload, sweep or drift check failed. Read the execution's cause.",
      ],
      [
        "EventsLost",
        ours("EventsLost"),
        "EventBridge refused one of our events. The log line `event-lost` has the code.",
      ],
      ...Object.entries(deadLetters).map(([name, queue]): [string, IMetric, string] => [
        name,
        queue.metricApproximateNumberOfMessagesVisible(),
        "An event is in a dead-letter queue. Read its error attributes, then purge it: the next sweep makes up for it.",
      ]),
    ];
    this.alarms = watched.map(
      ([name, metric, alarmDescription]) =>
        new Alarm(this, name, {
          alarmName: names.part(name),
          alarmDescription,
          metric,
          threshold: 1,
          evaluationPeriods: 1,
          treatMissingData: TreatMissingData.NOT_BREACHING,
        }),
    );
    const action = topic && new SnsAction(Topic.fromTopicArn(this, "Topic", topic));
    if (action) for (const alarm of this.alarms) alarm.addAlarmAction(action);

    const graph = (title: string, left: IMetric[]): GraphWidget =>
      new GraphWidget({ title, left, width: 8 });
    const problems = new LogQueryWidget({
      title: "Latest problems",
      width: 24,
      logGroupNames: [names.logGroup],
      queryLines: [
        "fields @timestamp, message, run, key, outcome, code",
        "filter ispresent(code)",
        "sort @timestamp desc",
        "limit 50",
      ],
    });
    // A dashboard's name is global in its account.
    const dashboard = new Dashboard(this, "Dashboard", {
      dashboardName: names.part(address.region),
    });
    dashboard.addWidgets(new AlarmStatusWidget({ alarms: this.alarms, width: 24 }));
    dashboard.addWidgets(
      graph("Runs", [ours("RunsFinished"), ours("RunsFailed"), ours("HandlerFaults")]),
      graph(
        "Resources",
        (
          [
            "ResourcesChanged",
            "ResourcesFailed",
            "Rollbacks",
            "ApprovalsNeeded",
            "DriftFound",
          ] as const
        ).map(ours),
      ),
      graph(
        "Executions",
        Object.entries(machines).map(([label, machine]) => machine.metricStarted({ label })),
      ),
    );
    dashboard.addWidgets(problems);
  }
}
