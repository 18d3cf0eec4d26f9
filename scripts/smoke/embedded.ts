import type { Host } from "../../cli/host.ts";
import { Project, type Check } from "./project.ts";
import { FAILING, family, Handle, setting, transformed } from "./templates.ts";
import type { Part, Trial } from "./trial.ts";

// A VPC and three stacks, run by the engine in this process.

const FIRST = { Handle, Setting: setting({ Ref: "VpcId" }) };

const plain = (Resources: object): Record<string, object> => ({
  "plain.json": { Parameters: { VpcId: { Type: "String" } }, Resources },
});

function projectOf(trial: Trial, host: Host): Project {
  const name = `stackhand-smoke-${trial.id}`;
  const resources = {
    // It has no NAT gateway, and so is free.
    network: {
      kind: "vpc",
      name,
      cidr: "10.231.0.0/24",
      internetGateway: true,
      subnets: [{ name: "web", cidr: "10.231.0.0/26" }],
      routeTables: [
        { name: "public", subnets: ["web"], routes: [{ destination: "0.0.0.0/0", target: "igw" }] },
      ],
    },
    plain: {
      kind: "stack",
      name,
      template: "plain.json",
      parameters: { VpcId: { $output: "network.vpcId" } },
    },
    nested: { kind: "stack", name: `${name}-nested`, template: "parent.json" },
    transformed: { kind: "stack", name: `${name}-transformed`, template: "transformed.json" },
  };
  const project = new Project("embedded", resources, trial, host);
  project.write({
    ...plain(FIRST),
    ...family(trial.id, "one"),
    "transformed.json": transformed({ Handle }),
  });
  return project;
}

function checksOf({ id }: Trial): Check[] {
  const only = (key: string): string[] => ["apply", "--only", key];
  return [
    { title: "plans", command: ["plan"], expected: "create, create, create, create" },
    { title: "creates", command: ["apply"], expected: "created, created, created, created" },
    {
      title: "changes nothing the second time",
      command: ["apply"],
      expected: "unchanged, unchanged, unchanged, unchanged",
    },
    {
      title: "reports a rollback",
      command: only("plain"),
      files: plain({ ...FIRST, ...FAILING }),
      expected: "rolled-back",
    },
    {
      title: "updates",
      command: only("plain"),
      files: plain({ ...FIRST, Second: Handle }),
      expected: "updated",
    },
    {
      title: "holds a loss for approval",
      command: only("plain"),
      files: plain({ Handle }),
      expected: "needs-approval",
    },
    {
      title: "updates a nested stack without approval",
      command: only("nested"),
      files: family(id, "two"),
      expected: "updated",
    },
    {
      title: "holds a loss in a nested stack for approval",
      command: only("nested"),
      files: family(id),
      expected: "needs-approval",
    },
    {
      title: "updates through a transform",
      command: only("transformed"),
      files: { "transformed.json": transformed({ Handle, Second: Handle }) },
      expected: "updated",
    },
  ];
}

export const embedded: Part = {
  async check(trial, host) {
    const project = projectOf(trial, host);
    for (const check of checksOf(trial)) await project.check(check);
  },

  async cleanUp(trial, host) {
    const project = projectOf(trial, host);
    await project.destroy();
    await project.check({
      title: "leaves no network or stack",
      command: ["plan", "--destroy"],
      expected: "no change, no change, no change, no change",
    });
  },
};
