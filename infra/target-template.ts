import {
  App,
  CfnCondition,
  CfnParameter,
  Fn,
  LegacyStackSynthesizer,
  Stack,
  Token,
  Validations,
} from "aws-cdk-lib";
import type { CfnRole } from "aws-cdk-lib/aws-iam";
import { DEFAULT_INSTALLATION } from "../core/installation/names.ts";
import { StackhandTarget } from "./target.ts";

/** A `StackhandTarget` as a plain template with parameters, for a stack set or the console. */
function targetStack(app: App): Stack {
  const stack = new Stack(app, "Target", {
    description: "Lets a Stackhand installation manage this account and region",
    // The default one would ask for a CDK bootstrap.
    synthesizer: new LegacyStackSynthesizer(),
    analyticsReporting: false,
  });
  const text = (id: string, props: object): string =>
    new CfnParameter(stack, id, props).valueAsString;
  const installation = {
    account: text("InstallationAccount", { allowedPattern: "\\d{12}" }),
    region: text("InstallationRegion", { allowedPattern: "[a-z0-9-]+" }),
    name: text("InstallationName", { default: DEFAULT_INSTALLATION }),
  };
  const policies = text("Policies", {
    default: "",
    description: "ARNs of managed policies for the role, with commas",
  });
  const roleRegion = text("RoleRegion", {
    default: "",
    description: "The one region whose stack makes the role. Empty: no role",
  });
  const when = (id: string, expression: CfnCondition["expression"]): CfnCondition =>
    new CfnCondition(stack, id, { expression });

  const role = new StackhandTarget(stack, "Target", { installation }).role!.node
    .defaultChild as CfnRole;
  const noPolicies = when("NoPolicies", Fn.conditionEquals(policies, ""));
  role.managedPolicyArns = Token.asList(
    Fn.conditionIf(noPolicies.logicalId, Fn.ref("AWS::NoValue"), Fn.split(",", policies)),
  );
  Validations.of(role).acknowledge({
    id: "CloudFormation-Validate::F3031",
    reason: "The empty default is never split.",
  });
  role.cfnOptions.condition = when("MakesRole", Fn.conditionEquals(roleRegion, stack.region));
  return stack;
}

export function targetTemplate(): object {
  const app = new App();
  const { artifactId } = targetStack(app);
  return app.synth().getStackArtifact(artifactId).template as object;
}
