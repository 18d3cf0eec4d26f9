import { describe, expect, it } from "vitest";
import { writes } from "../stack/templates.ts";
import { createWorld } from "../support/world.ts";

const TEMPLATE =
  "Parameters:\n  Env: { Type: String }\nResources:\n  Main: { Type: AWS::SNS::Topic }\n";
const app = (more = "", template = "app.yaml") =>
  `resources:\n  app:\n    kind: stack\n    template: ${template}\n    parameters: { Env: prod }\n${more}`;
const bomb = Array.from(
  { length: 9 },
  (_, level) =>
    `  a${level}: &a${level} [${Array(9)
      .fill(level ? `*a${level - 1}` : "x")
      .join(", ")}]\n`,
).join("");

describe("bad input gets one message with the place and the fix, and changes nothing", () => {
  it.each([
    ["no manifest", {}, /there is no file stackhand.yaml\n.*Check the path/],
    [
      "an empty manifest",
      { "stackhand.yaml": "# nothing\n" },
      /stackhand.yaml: the manifest is empty/,
    ],
    [
      "a template as the manifest",
      { "stackhand.yaml": TEMPLATE },
      /stackhand.yaml:3: this looks like a template/,
    ],
    [
      "no such template",
      { "stackhand.yaml": app("", "nope.yaml") },
      /stackhand.yaml:4: there is no file nope.yaml/,
    ],
    ["broken YAML", { "stackhand.yaml": app("   tags: {}\n") }, /stackhand.yaml:6: not valid YAML/],
    ["a tab", { "stackhand.yaml": app("\ttags: {}\n") }, /stackhand.yaml:6: .*tab characters/],
    [
      "a repeated key",
      { "stackhand.yaml": app("    template: b.yaml\n") },
      /stackhand.yaml:6: the key "template" is given twice/,
    ],
    [
      "an unknown key",
      { "stackhand.yaml": app("    dependOn: []\n") },
      /stackhand.yaml:6: unknown key "dependOn"\n.*"dependsOn"/,
    ],
    [
      "Ansible's spelling",
      { "stackhand.yaml": app("    stack_name: x\n") },
      /:6: unknown key "stack_name"\n.*mean "name"/,
    ],
    ["Terraform's spelling", { "stackhand.yaml": app("    iam_role_arn: x\n") }, /mean "roleArn"/],
    [
      "an unknown key in defaults",
      { "stackhand.yaml": `defaults:\n  regoin: x\n${app()}` },
      /:2: unknown key "regoin"\n.*"region"/,
    ],
    [
      "a bad default",
      { "stackhand.yaml": `defaults:\n  region: Ireland\n${app()}` },
      /:2: region must be an AWS region/,
    ],
    [
      "a bad flag",
      { "stackhand.yaml": app("    wait: maybe\n") },
      /:6: wait must be true or false/,
    ],
    [
      "an empty list field",
      { "stackhand.yaml": app("    notificationArns:\n") },
      /:6: notificationArns is empty\n.*\[\]/,
    ],
    [
      "another tool's tag",
      { "stackhand.yaml": app("    roleArn: !stack_output x\n") },
      /:6: a YAML tag/,
    ],
    [
      "another tool's braces",
      { "stackhand.yaml": app("    roleArn: {{ role }}\n") },
      /:6: .*\n.*quotes/,
    ],
    [
      "a name that no stack can have",
      { "stackhand.yaml": app("    name: my_app\n") },
      /:6: "my_app" cannot be the name/,
    ],
    [
      "an unknown parameter",
      { "stackhand.yaml": app().replace("Env", "env") },
      /:5: the template has no parameter "env"\n.*"Env"/,
    ],
    [
      "a missing parameter",
      { "stackhand.yaml": app().replace("Env: prod", "") },
      /stackhand.yaml:2: app needs a value for the parameter Env/,
    ],
    [
      "an unset variable",
      { "stackhand.yaml": app("    roleArn: { $env: ROLE }\n") },
      /:6: the variable ROLE is not set/,
    ],
    [
      "an empty template",
      { "stackhand.yaml": app(), "app.yaml": "" },
      /app.yaml:1: the template is empty/,
    ],
    [
      "a broken template",
      { "stackhand.yaml": app(), "app.yaml": "Resources:\n  Main: [\n" },
      /app.yaml:\d: not valid YAML/,
    ],
    [
      "a comma too many",
      { "stackhand.yaml": app(), "app.yaml": '{\n"Resources": {"A": {}},\n}' },
      /app.yaml:[23]: not valid JSON/,
    ],
    [
      "a legacy encoding",
      { "stackhand.yaml": Buffer.from(app("    # café\n"), "latin1") },
      /stackhand.yaml:6: this is not UTF-8/,
    ],
    [
      "a template that nests itself",
      {
        "stackhand.yaml": app(),
        "app.yaml":
          "Resources:\n  A: { Type: AWS::CloudFormation::Stack, Properties: { TemplateURL: app.yaml } }",
      },
      /nest in a circle/,
    ],
    ["too large a file", { "stackhand.yaml": "#".repeat(5_000_000) }, /larger than \d MB/],
    [
      "too deep a nesting",
      { "stackhand.yaml": `resources: ${"[".repeat(200_000)}` },
      /nested more than 100 deep/,
    ],
    [
      "a Markdown fence",
      { "stackhand.yaml": `\`\`\`yaml\n${app()}\`\`\`\n` },
      /stackhand.yaml:\d: .*\n.*Markdown fence/,
    ],
    [
      "a no-break space",
      { "stackhand.yaml": app().replace("kind: ", "kind:\u00A0") },
      /stackhand.yaml:4: .*\n.*no-break/,
    ],
    [
      "a comment in what is almost JSON",
      { "stackhand.yaml": "{\n  // ours\n  resources: {}\n}" },
      /stackhand.yaml:2: .*\n.*comment/,
    ],
    [
      "a long text under many aliases",
      { "stackhand.yaml": `a: &a ${"x".repeat(1e6)}\nb: [${"*a,".repeat(999)}]` },
      /aliases repeat/,
    ],
    ["an alias bomb", { "stackhand.yaml": `resources:\n${bomb}` }, /aliases repeat more than/],
    [
      "an alias inside itself",
      { "stackhand.yaml": "resources: &a { b: *a }" },
      /nested more than 100 deep/,
    ],
    [
      "too many resources",
      {
        "stackhand.yaml": `resources:\n${Array.from({ length: 5001 }, (_, index) => `  s${index}: {}\n`).join("")}`,
      },
      /more than 5000 resources/,
    ],
  ])("%s", async (_, files, message) => {
    const world = await createWorld();
    world.write({ "app.yaml": TEMPLATE, ...files });
    const { code, stdout, stderr } = await world.run(["apply"]);
    expect(stderr).toMatch(message);
    expect([code, stdout, stderr.trimEnd().split("\n").length, writes(world)]).toEqual([
      2,
      "",
      2,
      [],
    ]);
  });

  it("a wrong option, also as JSON", async () => {
    expect(await (await createWorld()).json("apply", "--forse")).toMatchObject({
      code: 2,
      ok: false,
      error: { code: "Usage" },
    });
  });
});
