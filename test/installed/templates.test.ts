import { App, Stack } from "aws-cdk-lib";
import { Template } from "aws-cdk-lib/assertions";
import { beforeAll, describe, expect, it } from "vitest";
import { partitionOf } from "../../core/installation/names.ts";
import { Stackhand } from "../../infra/index.ts";
import { synthesize } from "../../infra/synthesize.ts";
import { targetTemplate } from "../../infra/target-template.ts";
import { ADDRESS } from "../../testkit/emulated/account.ts";
import { buildOnce } from "./build.ts";
import { allows, resourcesOf, statementsByFunction } from "./policies.ts";

// What AWS, and the tools that people check templates with, ask of ours.

beforeAll(buildOnce);

function templatesOf(options = {}, address = ADDRESS) {
  const { storage, orchestrator } = synthesize(address, options).templates;
  return { storage: JSON.parse(storage), orchestrator: JSON.parse(orchestrator) };
}

const machinesOf = (template) =>
  resourcesOf(template, "AWS::StepFunctions::StateMachine").map(({ Properties }) => Properties);

const statementsOf = (template, RoleName) =>
  resourcesOf(template, "AWS::IAM::Role").find(({ Properties }) =>
    JSON.stringify(Properties.RoleName ?? "").includes(RoleName),
  ).Properties.Policies[0].PolicyDocument.Statement;

const parameter = (account, name, action = "ssm:GetParameters") => ({
  action,
  resource: `arn:aws:ssm:us-east-1:${account}:parameter${name}`,
});
const transform = (name) => ({
  action: "cloudformation:CreateChangeSet",
  resource: `arn:aws:cloudformation:us-east-1:aws:transform/${name}`,
});
const IMAGE = "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64";
const ORDINARY = [
  transform("Serverless-2016-10-31"),
  transform("LanguageExtensions"),
  transform("Include"),
  parameter(ADDRESS.account, "/cdk-bootstrap/hnb659fds/version"),
  parameter("", IMAGE),
];

describe("what CloudFormation reads to make sense of a template", () => {
  const KEY = "arn:aws:kms:us-east-1:111122223333:key/1234";
  const deniedTo = (statements, accesses) =>
    accesses.filter((access) => !allows(statements, access));

  it("is open to its role and to its callers, for SAM, CDK and public parameters", () => {
    const { plan, create, update } = statementsByFunction(ADDRESS, {});
    const role = statementsOf(templatesOf().storage, "-cloudformation");
    for (const statements of [role, plan, create, update])
      expect(deniedTo(statements, ORDINARY)).toEqual([]);
  });

  it("includes the parameters and keys that the owner names, and no others", () => {
    const { storage } = templatesOf({ parameters: ["/prod/*"], kmsKeys: [KEY] });
    const role = statementsOf(storage, "-cloudformation");
    const named = [
      parameter(ADDRESS.account, "/prod/size"),
      { action: "kms:Decrypt", resource: KEY },
    ];
    const others = [
      parameter(ADDRESS.account, "/private/size"),
      { action: "kms:Decrypt", resource: `${KEY}5` },
      {
        action: "cloudformation:CreateChangeSet",
        resource: "arn:aws:cloudformation:us-east-1:111122223333:stack/app/id",
      },
    ];
    expect(deniedTo(role, [...named, ...others])).toEqual(others);
    const { Condition } = role.find(({ Action }) => Action === "kms:Decrypt");
    expect(Condition.StringLike["kms:ViaService"]).toContain("s3.*.amazonaws.com");
  });

  it("is open to a target's role, which CloudFormation works with there", () => {
    const values = { "AWS::Partition": "aws", "AWS::AccountId": ADDRESS.account };
    const resolved = JSON.parse(JSON.stringify(targetTemplate()), (_, node) =>
      node?.["Fn::Join"]
        ? node["Fn::Join"][1].join(node["Fn::Join"][0])
        : (values[node?.Ref] ?? node),
    );
    expect(deniedTo(statementsOf(resolved, "-target"), ORDINARY)).toEqual([]);
  });
});

it.each([
  ["/aws/service/ami-amazon-linux-latest/*", true],
  [IMAGE, true],
  ["/aws/*", true],
  ["*", true],
  ["/prod/*", false],
  ["/aws/service/ecs/*", false],
])("--parameter %s lets $ssm read a public image id: %s", (name, isAllowed) => {
  const { plan } = statementsByFunction(ADDRESS, { parameters: [name] });
  expect(allows(plan, parameter("", IMAGE, "ssm:GetParameter"))).toBe(isAllowed);
});

describe("partitions", () => {
  it.each([
    ["eu-west-1", "aws"],
    ["us-gov-west-1", "aws-us-gov"],
    ["cn-northwest-1", "aws-cn"],
    ["eusc-de-east-1", "aws-eusc"],
    ["us-iso-east-1", "aws-iso"],
    ["us-isob-east-1", "aws-iso-b"],
    ["eu-isoe-west-1", "aws-iso-e"],
    ["us-isof-south-1", "aws-iso-f"],
  ])("every ARN of an installation in %s is in %s", (region, partition) => {
    const address = { ...ADDRESS, region, partition: partitionOf(region) };
    const templates = templatesOf({ secrets: ["db"], parameters: ["*"] }, address);
    const definitions = machinesOf(templates.orchestrator).map(
      ({ DefinitionString, DefinitionSubstitutions }) =>
        DefinitionString.replaceAll("${callback}", DefinitionSubstitutions.callback),
    );
    const text = JSON.stringify([templates, definitions]);
    expect(new Set(text.match(/arn:aws[a-z-]*/g))).toEqual(new Set([`arn:${partition}`]));
    expect(definitions.join()).toContain(`arn:${partition}:states:::lambda:invoke`);
  });

  it("are left to CloudFormation in a stack that names no region", () => {
    const stack = new Stack(new App(), "Platform");
    new Stackhand(stack, "Stackhand");
    const template = Template.fromStack(stack).toJSON();
    expect(JSON.stringify(template)).not.toContain("arn:aws");
    expect(JSON.stringify(machinesOf(template)[0].DefinitionSubstitutions.callback)).toContain(
      "AWS::Partition",
    );
  });
});

describe("an ARN that cannot work where the installation is", () => {
  it.each([
    [{ topic: "arn:aws:sns:eu-west-1:111122223333:operators" }, /topic must be in us-east-1/],
    [
      { deployPolicies: ["arn:aws-cn:iam::aws:policy/ReadOnlyAccess"] },
      /deployPolicies must be in the partition aws/,
    ],
    [
      { secrets: ["arn:aws-us-gov:secretsmanager:*:*:secret:*"] },
      /secrets must be in the partition aws/,
    ],
    [{ forwarding: ["444455556666/cn-north-1"] }, /forwarding must be in the partition aws/],
  ])("is refused: %j", (options, message) => {
    const stack = new Stack(new App(), "Platform", { env: ADDRESS });
    expect(() => new Stackhand(stack, "Stackhand", options)).toThrow(message);
    expect(() => templatesOf(options)).toThrow(message);
  });
});

describe("for cfn-lint", () => {
  it("no Succeed state has a path (E3601)", () => {
    const states = machinesOf(templatesOf().orchestrator).flatMap(({ DefinitionString }) =>
      Object.values(JSON.parse(DefinitionString).States),
    );
    expect(
      states.filter((state) => state.Type === "Succeed" && (state.InputPath || state.OutputPath)),
    ).toEqual([]);
  });

  it("a task's resource is one whole substitution (E3601)", () => {
    const definitions = machinesOf(templatesOf().orchestrator).map(
      ({ DefinitionString }) => DefinitionString,
    );
    expect(definitions.join().match(/"Resource":"(?!\$\{[\w-]+\}")[^"]*/g)).toBeNull();
  });

  it("no resource depends on one that it refers to anyway (W3005)", () => {
    const templates = [...Object.values(templatesOf()), targetTemplate()];
    const repeated = templates
      .flatMap(({ Resources }) => Object.values(Resources))
      .flatMap(({ DependsOn = [], Properties }) =>
        DependsOn.filter((id) => JSON.stringify(Properties).includes(`"${id}"`)),
      );
    expect(repeated).toEqual([]);
  });
});
