import { describe, expect, it } from "vitest";
import { ONE, queue, rig, template, TWO } from "./rig.ts";

// Each of these facts is seen in LocalStack's published recordings of real CloudFormation.

const refusalOf = (call) =>
  call.then(
    () => "accepted",
    ({ name, message }) => `${name}: ${message}`,
  );

describe("a change set", () => {
  const att = { "Fn::GetAtt": "Source.Arn" };
  const declared = (source, more = {}) =>
    template(
      {
        Source: queue(source),
        ByAttribute: queue({ Peer: att }),
        ByRef: queue({ Peer: { Ref: "Source" } }),
        ...more,
      },
      { Parameters: { Delay: { Type: "String", Default: "1" } } },
    );

  async function changes(before, after, { Parameters = [], IncludePropertyValues = false } = {}) {
    const { cfn, create, pass } = await rig();
    await create(before);
    const { Id } = await cfn.createChangeSet({
      StackName: "app",
      ChangeSetName: "c",
      TemplateBody: after,
      Parameters,
    });
    pass();
    const { Changes } = await cfn.describeChangeSet({ ChangeSetName: Id, IncludePropertyValues });
    return Changes.map(
      ({ ResourceChange: { LogicalResourceId, Action, Replacement, PolicyAction, Details } }) =>
        [
          LogicalResourceId,
          Action,
          Replacement,
          PolicyAction,
          ...Details.map((one) => `${one.Evaluation}/${one.ChangeSource}`),
        ]
          .filter(Boolean)
          .join(" "),
    );
  }

  it("lists what reads an attribute of a modified resource, but not what only refers to it", async () => {
    expect(await changes(declared({ Delay: 1 }), declared({ Delay: 2 }))).toEqual([
      "ByAttribute Modify False Dynamic/ResourceAttribute",
      "Source Modify False Static/DirectModification",
    ]);
  });

  it("leaves that out when asked for values, and then calls an addition a replacement", async () => {
    const after = declared({ Delay: 2 }, { New: queue() });
    expect(await changes(declared({ Delay: 1 }), after, { IncludePropertyValues: true })).toEqual([
      "New Add True",
      "Source Modify False Static/DirectModification",
    ]);
  });

  it("is sure of what reads a replaced resource, and says what becomes of the old one", async () => {
    expect(
      await changes(declared({ QueueName: "a" }, { Old: queue() }), declared({ QueueName: "b" })),
    ).toEqual([
      "ByAttribute Modify False Static/ResourceAttribute",
      "ByRef Modify False Static/ResourceReference",
      "Old Remove Delete",
      "Source Modify True ReplaceAndDelete Static/DirectModification",
    ]);
  });

  it("gives two details for a changed parameter", async () => {
    const body = declared({ Delay: { Ref: "Delay" } });
    const Parameters = [{ ParameterKey: "Delay", ParameterValue: "2" }];
    expect(await changes(body, body, { Parameters })).toContain(
      "Source Modify False Static/ParameterReference Dynamic/DirectModification",
    );
  });
});

it("refusals have their recorded codes and words", async () => {
  const { cfn, create, pass } = await rig();
  const StackName = await create(ONE);
  const changeSet = (TemplateBody, more = {}) =>
    cfn.createChangeSet({ StackName: "app", ChangeSetName: "c", TemplateBody, ...more });
  const invalid = (words) => expect.stringMatching(new RegExp(`^ValidationError: .*${words}`));
  const cases = [
    [() => cfn.describeStacks({ StackName: "x" }), invalid("Stack with id x does not exist")],
    [() => cfn.describeStackEvents({ StackName: "x" }), invalid("Stack \\[x\\] does not exist")],
    [
      () => cfn.deleteChangeSet({ StackName: "x", ChangeSetName: "c" }),
      invalid("Stack \\[x\\] does not exist"),
    ],
    [() => cfn.deleteChangeSet({ StackName, ChangeSetName: "c" }), "accepted"],
    [() => cfn.deleteStack({ StackName: "x" }), "accepted"],
    [
      () => cfn.describeChangeSet({ StackName, ChangeSetName: "c" }),
      expect.stringMatching(/^ChangeSetNotFound/),
    ],
    [() => cfn.describeChangeSet({ ChangeSetName: "c" }), invalid("StackName must be specified")],
    [
      () => cfn.createStack({ StackName: "app", TemplateBody: ONE }),
      expect.stringMatching(/^AlreadyExistsException/),
    ],
    [
      () => cfn.createStack({ StackName: "x", TemplateURL: "s3://b/k" }),
      invalid("not a valid S3 domain"),
    ],
    [
      () => cfn.createStack({ StackName: "x", TemplateURL: "https://example.com/k" }),
      invalid("must be a supported URL"),
    ],
    [
      () => cfn.updateStack({ StackName, TemplateBody: ONE }),
      invalid("No updates are to be performed"),
    ],
    [() => changeSet(TWO, { ChangeSetType: "CREATE" }), invalid("cannot be created again")],
    [
      () => changeSet(template({ A: queue({ Peer: { Ref: "No" } }) })),
      invalid("Unresolved resource dependencies"),
    ],
    [
      () => changeSet(template({ A: queue({ Delay: { "Fn::FindInMap": ["a", "b", "c"] } }) })),
      invalid("Unable to get mapping"),
    ],
    [
      () => changeSet(template({ A: queue() }, { Outputs: { Out: {} } })),
      invalid("must contain a Value"),
    ],
    [
      () => changeSet(template({ A: queue() }, { Outputs: { Out: { Value: null } } })),
      invalid("'null' values"),
    ],
  ];
  for (const [call, expected] of cases) expect(await refusalOf(call())).toEqual(expected);

  await cfn.deleteStack({ StackName });
  for (const status of ["DELETE_IN_PROGRESS", "DELETE_COMPLETE"]) {
    expect(await refusalOf(cfn.updateStack({ StackName, TemplateBody: TWO }))).toEqual(
      invalid(`is in ${status} state and can not be updated`),
    );
    pass();
  }
});
