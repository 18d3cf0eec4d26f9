import { PolicyDocument, Role, ServicePrincipal } from "aws-cdk-lib/aws-iam";
import type { IFunction } from "aws-cdk-lib/aws-lambda";
import { DefinitionBody, StateMachine } from "aws-cdk-lib/aws-stepfunctions";
import type { Construct } from "constructs";
import { namesOf, type Address } from "../core/installation/names.ts";
import type { MachineName } from "../core/ports/ports.ts";
import { MACHINES } from "../statemachines/index.ts";
import { placeholder, STEP_NAMES, type StepName } from "../statemachines/language.ts";
import { dependOnlyByReference } from "./lint.ts";
import { except } from "./nag.ts";
import { allow } from "./rights.ts";

/** A state machine that may call just the functions that its definition names. */
export function addMachine(
  scope: Construct,
  name: MachineName,
  address: Address,
  steps: Record<StepName, IFunction>,
): StateMachine {
  const definition = JSON.stringify(MACHINES[name]);
  const called = STEP_NAMES.filter((step) => definition.includes(placeholder(step)));
  const arns = Object.fromEntries(called.map((step) => [step, steps[step].functionArn]));
  const role = new Role(scope, `${name}-role`, {
    assumedBy: new ServicePrincipal("states.amazonaws.com"),
    inlinePolicies: {
      stackhand: new PolicyDocument({
        statements: allow(["lambda:InvokeFunction"], Object.values(arns)),
      }),
    },
  });
  const callback = `arn:${address.partition}:states:::lambda:invoke.waitForTaskToken`;
  const machine = new StateMachine(scope, name, {
    stateMachineName: namesOf(address).part(name),
    definitionBody: DefinitionBody.fromString(definition),
    definitionSubstitutions: { ...arns, callback },
    role,
  });
  dependOnlyByReference(machine, role);
  except(
    machine,
    "SF1",
    "A Standard workflow keeps its whole history. A log would be a second copy of each caller's input.",
  );
  except(
    machine,
    "SF2",
    "The execution history times each step, and `stackhand report` draws the run.",
  );
  return machine;
}
