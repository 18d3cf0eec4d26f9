import {
  EventBridgeClient,
  ListRulesCommand,
  ListTargetsByRuleCommand,
  TestEventPatternCommand,
} from "@aws-sdk/client-eventbridge";
import { InvokeCommand, LambdaClient } from "@aws-sdk/client-lambda";
import type { Aws } from "../../core/ports/ports.ts";

/**
 * Plays EventBridge for an AWS service's event, which MiniStack, like AWS, does not take through
 * PutEvents. The installed rules decide whether it matches, and their own targets get it. Returns
 * how many did.
 */
export async function deliverServiceEvent(aws: Aws, event: object): Promise<number> {
  const events = aws.client(EventBridgeClient, {});
  const Event = JSON.stringify(event);
  const { Rules = [] } = await events.send(new ListRulesCommand({}));
  const deliveries = Rules.map(async ({ Name, EventPattern, State }) => {
    if (!EventPattern || State !== "ENABLED") return [];
    if (!(await events.send(new TestEventPatternCommand({ EventPattern, Event }))).Result)
      return [];
    const { Targets = [] } = await events.send(new ListTargetsByRuleCommand({ Rule: Name }));
    const commands = Targets.map(
      ({ Arn }) =>
        new InvokeCommand({ FunctionName: Arn, InvocationType: "Event", Payload: Event }),
    );
    return Promise.all(commands.map((command) => aws.client(LambdaClient, {}).send(command)));
  });
  return (await Promise.all(deliveries)).flat().length;
}
