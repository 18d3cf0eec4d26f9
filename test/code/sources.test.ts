import { createHash } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:https";
import { join } from "node:path";
import { describe, expect, it, onTestFinished } from "vitest";
import { loopbackCertificate } from "../../testkit/fakes/azure/certificate.ts";
import { applyApp, service } from "../stack/templates.ts";
import { createInstalledWorld } from "../support/installed-world.ts";
import { createWorld } from "../support/world.ts";
import { lambda } from "./projects.ts";

describe("$file", () => {
  const fields = { parameters: { Version: { $file: "values/version.txt" } } };

  it("gives a file's text, which is not read again", async () => {
    const world = await createWorld();
    world.write({ "values/version.txt": "\uFEFF{ $env: HOME }\r\n007" });
    await applyApp(world, service(), fields);
    expect(world.cfn.stack("app").parameters.Version).toBe("{ $env: HOME }\n007");
  });

  it("in the bucket deploys when that file changes", async () => {
    const site = await createInstalledWorld();
    await site.publish({
      "stackhand.yaml": { resources: { app: { kind: "stack", template: "t.json", ...fields } } },
      "t.json": service(),
      "values/version.txt": "2",
    });
    await site.publish({ "values/version.txt": "3" });
    expect(site.cfn.stack("app").parameters.Version).toBe("3");
  });

  it("is refused if it is missing, or is empty and would erase a secret", async () => {
    const world = await createWorld();
    const secret = {
      ...service(),
      Parameters: { ...service().Parameters, Version: { Type: "String", NoEcho: true } },
    };
    expect((await applyApp(world, secret, fields)).run.error.message).toMatch(
      /^stackhand\.yaml:\d+: there is no file values\/version\.txt/,
    );
    world.write({ "values/version.txt": "\n" });
    expect((await world.apply()).error.message).toContain("the file values/version.txt is empty");
  });
});

describe("a template at an HTTPS URL", () => {
  async function served(template) {
    const world = await createWorld();
    const { cert, key } = loopbackCertificate();
    const site = { text: JSON.stringify(template) };
    const server = createServer({ cert, key }, ({ url }, reply) => {
      if (url === "/latest") reply.writeHead(302, { location: "/v1.json" }).end();
      else reply.writeHead(url === "/v1.json" ? 200 : 404).end(site.text);
    });
    await once(server.listen(0, "127.0.0.1"), "listening");
    onTestFinished(() => void server.close().closeAllConnections());
    world.write({ "ca.pem": cert });
    world.env.REQUESTS_CA_BUNDLE = join(world.dir, "ca.pem");
    const validate = (path, templateSha256) => {
      world.declare({
        app: {
          kind: "stack",
          template: `https://127.0.0.1:${server.address().port}${path}`,
          templateSha256,
        },
      });
      return world.json("validate");
    };
    return { world, site, validate, pin: createHash("sha256").update(site.text).digest("hex") };
  }

  it("is deployed once it has the pin that the error gives", async () => {
    const { world, site, validate, pin } = await served(service());
    expect((await validate("/latest")).error.hint).toContain(`templateSha256: ${pin}`);
    await validate("/latest", pin);
    expect((await world.apply()).resources.app.outcome).toBe("created");
    site.text += " ";
    expect((await world.apply()).error.code).toBe("PinMismatch");
    expect((await validate("/gone", pin)).error.code).toBe("NoSuchFile");
  });

  it("may name no path, since the pin would not cover that", async () => {
    const { validate, pin } = await served(lambda("/etc"));
    expect((await validate("/v1.json", pin)).error.message).toContain(
      "/etc is a path in a template that was downloaded",
    );
  });
});

it("validate reports all errors at once, and none that only follows from another", async () => {
  const world = await createWorld();
  world.write({
    "good.json": service(),
    "code.yaml":
      "Resources:\n  A: { Type: AWS::Lambda::Function, Properties: { Code: a } }\n  B: { Type: AWS::Lambda::Function, Properties: { Code: b } }\n",
    "stackhand.yaml": `resources:
  typos: { kind: stack, templat: good.json, regoin: x, wait: maybe }
  code: { kind: stack, template: code.yaml }
  values: { kind: stack, template: good.json, parameters: { One: 1, Two: 2 } }
  lonely: { kind: stack, template: good.json, dependsOn: [nobody, nothing] }
  follows: { kind: stack, template: good.json, dependsOn: [typos] }
`,
  });
  const { code, error } = await world.json("validate");
  const expected = [
    /:2: .*"templat"/,
    /:2: .*"regoin"/,
    /:2: wait/,
    /code.yaml:2: .* a$/,
    /code.yaml:3: .* b$/,
    /:4: .*"One"/,
    /:4: .*"Two"/,
    /:5: .*"nobody"/,
    /:5: .*"nothing"/,
  ];
  expect([code, error.lines]).toEqual([
    2,
    expected.map((pattern) => expect.stringMatching(pattern)),
  ]);
});
