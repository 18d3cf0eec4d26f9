import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { describe, expect, it } from "vitest";
import type { Json } from "../../testkit/fakes/azure/protocol.ts";
import { createScene, denial } from "./scene.ts";
import { nested, storage, template } from "./templates.ts";

const SECRET = "correct-horse-battery";
const taking = (parameters: Json, rest: Json = {}): Json =>
  template([storage("logs")], { parameters, ...rest });
const SECURE = template([storage("logs", { key: "[parameters('password')]" })], {
  parameters: { password: { type: "securestring", defaultValue: "" } },
});

describe("values", () => {
  it("arrive as their declared types", async () => {
    const { world, run, sent } = await createScene();
    const types = {
      Version: "string",
      count: "int",
      on: "bool",
      zones: "array",
      labels: "object",
      size: "int",
    };
    const parameters =
      "{ version: 1.10, count: 0, on: no, zones: 'a, b', labels: { n: 1 }, size: { value: 3 } }";
    world.write({
      "edge.json": taking(
        Object.fromEntries(Object.entries(types).map(([name, type]) => [name, { type }])),
      ),
      "stackhand.yaml": `resources:\n  edge: { kind: azure, resourceGroup: shop, location: westeurope, template: edge.json, parameters: ${parameters} }`,
    });
    expect((await run("apply")).outcome).toBe("created");
    const values = {
      Version: "1.10",
      count: 0,
      on: false,
      zones: ["a", "b"],
      labels: { n: 1 },
      size: 3,
    };
    expect(sent().parameters).toEqual(
      Object.fromEntries(Object.entries(values).map(([name, value]) => [name, { value }])),
    );
  });

  it("that someone set are kept, while defaults follow the template and null returns to one", async () => {
    const { azure, clock, world, apply } = await createScene();
    const defaults = (value: string) =>
      taking({
        Tier: { type: "string", defaultValue: value },
        sku: { type: "string", defaultValue: value },
      });
    const echoed = () => azure.deployment("shop", "edge")?.properties.parameters;
    azure.addGroup("shop");
    azure.deploy("shop", "edge", defaults("old"), { Tier: { value: "mine" } });
    await clock.sleep(60_000);
    await apply(defaults("old"));
    world.loseLedger();
    expect((await apply(defaults("old"))).outcome).toBe("unchanged");
    await apply(defaults("new"));
    expect(echoed()).toMatchObject({ tier: { value: "mine" }, sku: { value: "new" } });
    await apply(defaults("new"), { parameters: { Tier: null } });
    expect(echoed()).toMatchObject({ tier: { value: "new" } });
  });

  it("are kept from a deployment that another tool made", async () => {
    const { azure, clock, apply, sent } = await createScene();
    const declared = taking({
      size: { type: "int", defaultValue: 1 },
      at: { type: "string", defaultValue: "[utcNow()]" },
    });
    azure.addGroup("shop");
    azure.deploy("shop", "edge", declared, { size: { value: 7 } });
    await clock.sleep(60_000);
    await apply(declared);
    expect(sent().parameters).toEqual({ size: { value: 7 } });
  });

  it("must be there when the template requires them, before a group is made", async () => {
    const { azure, apply } = await createScene();
    expect(await apply(taking({ size: { type: "int" } }))).toMatchObject({
      code: 2,
      error: { code: "MissingParameter" },
    });
    expect(azure.count("PutGroup")).toBe(0);
  });

  it("may come from a part of another deployment's output", async () => {
    const { apply, sent } = await createScene();
    const outputs = { site: { type: "object", value: { hosts: ["a", "b"] } } };
    const templateBody = JSON.stringify(template([], { outputs }));
    const first = { kind: "azure", resourceGroup: "shop", location: "westeurope", templateBody };
    const parameters = { host: { $output: "first.site.hosts.1" } };
    expect(
      (await apply(taking({ host: { type: "string" } }), { parameters }, { first })).code,
    ).toBe(0);
    expect(sent().parameters).toEqual({ host: { value: "b" } });
  });

  it("pass to and from a stack", async () => {
    const { world, apply, sent } = await createScene();
    const Resources = { Topic: { Type: "AWS::SNS::Topic" } };
    world.write({
      "first.json": { Resources, Outputs: { Port: { Value: "8080" } } },
      "last.json": { Parameters: { Host: { Type: "String" } }, Resources },
    });
    const result = await apply(
      taking(
        { port: { type: "int" } },
        {
          outputs: {
            HOST_NAME: { type: "string", value: "[format('edge:{0}', parameters('port'))]" },
          },
        },
      ),
      { parameters: { port: { $output: "first.Port" } } },
      {
        first: { kind: "stack", template: "first.json" },
        last: {
          kind: "stack",
          template: "last.json",
          parameters: { Host: { $output: "edge.HOST_NAME" } },
        },
      },
    );
    expect(result.code).toBe(0);
    expect(sent().parameters).toEqual({ port: { value: 8080 } });
    expect(world.cfn.stack("last").parameters).toEqual({ Host: "edge:8080" });
  });
});

describe("secure values", () => {
  const fromSecret = { parameters: { password: { $secret: "admin" } } };

  it("deploy again only when the secret has a new version, and are kept nowhere", async () => {
    const { azure, world, apply, run, sent } = await createScene();
    world.aws.secrets.set("admin", SECRET);
    const results = [await apply(SECURE, fromSecret), await run("apply")];
    world.aws.secrets.set("admin", `new-${SECRET}`);
    results.push(await run("plan"), await run("apply"));
    expect(sent().parameters.password.value).toBe(`new-${SECRET}`);
    world.aws.secrets.set("admin", `third-${SECRET}`);
    azure.cloud.failures.set("logs", {
      error: { code: "Weak", message: `third-${SECRET} is too weak` },
    });
    results.push(await run("apply"));
    expect(results.map(({ outcome, action }) => outcome ?? action)).toEqual([
      "created",
      "unchanged",
      "update",
      "updated",
      "failed",
    ]);
    const stored = readdirSync(join(world.dir, ".stackhand"), {
      recursive: true,
      withFileTypes: true,
    })
      .filter((entry) => entry.isFile())
      .map((entry) => readFileSync(join(entry.parentPath, entry.name), "utf8"));
    expect(
      JSON.stringify([results, world.history, stored, azure.deployment("shop", "edge")?.tags]),
    ).not.toContain(SECRET);
  });

  it("given as plain text are known to be unchanged only by the ledger and the record together", async () => {
    const { azure, world, apply, run } = await createScene();
    const stored = () => ledgerText(world.dir);
    await apply(SECURE, { parameters: { password: SECRET } });
    expect([(await run("apply")).outcome, (await run("apply")).outcome]).toEqual([
      "unchanged",
      "unchanged",
    ]);
    const [before, salt] = [stored(), azure.deployment("shop", "edge").tags["stackhand-salt"]];
    expect(before).not.toContain(salt);
    world.loseLedger();
    expect((await run("apply")).outcome).toBe("updated");
    const digestIn = (text) => /secure:\w+/.exec(text)[0];
    expect(digestIn(stored())).not.toBe(digestIn(before));
  });

  it("given as plain text deploy again when they change", async () => {
    const { apply, sent } = await createScene();
    await apply(SECURE, { parameters: { password: "first-value" } });
    const result = await apply(SECURE, { parameters: { password: { value: SECRET } } });
    expect(result.outcome).toBe("updated");
    expect(sent().parameters.password.value).toBe(SECRET);
    expect(result.printed).not.toContain(SECRET);
  });

  it("may not be omitted once they have been set", async () => {
    const { azure, apply } = await createScene();
    await apply(SECURE);
    expect((await apply({ ...SECURE, contentVersion: "2" })).outcome).toBe("updated");
    await apply(SECURE, { parameters: { password: SECRET } });
    expect(await apply(SECURE)).toMatchObject({
      outcome: "failed",
      error: { code: "SecureParameterOmitted" },
    });
    expect(azure.count("PutDeployment")).toBe(3);
    expect((await apply(SECURE, { parameters: { password: null } })).outcome).toBe("updated");
  });

  it("are refused for a parameter that is not secure", async () => {
    const { apply } = await createScene();
    expect(await apply(taking({ password: { type: "string" } }), fromSecret)).toMatchObject({
      code: 2,
      error: { code: "SecretNotAllowed" },
    });
  });

  it("are refused for a map whose default merely mentions a secure type", async () => {
    const { world, apply } = await createScene();
    world.aws.secrets.set("admin", "{}");
    const password = { type: "object", defaultValue: { type: "SecureString", value: "" } };
    expect((await apply(taking({ password }), fromSecret)).error?.code).toBe("SecretNotAllowed");
  });

  it("are masked part by part when a secret's JSON becomes a map", async () => {
    const { azure, world, apply } = await createScene();
    world.aws.secrets.set("admin", JSON.stringify({ user: "root", password: SECRET }));
    azure.cloud.failures.set("logs", { error: { code: "Weak", message: `${SECRET} is too weak` } });
    const result = await apply(taking({ password: { type: "secureObject" } }), fromSecret);
    expect(result.error.message).toContain("**** is too weak");
    expect(result.printed + JSON.stringify(world.history)).not.toContain(SECRET);
  });

  it("in Key Vault follow the secret's newest version", async () => {
    const { azure, world, apply, run } = await createScene();
    const vault = azure.id("keys", "Microsoft.KeyVault/vaults/main");
    const reference = { keyVault: { id: vault }, secretName: "admin" };
    world.write({
      "values.json": { contentVersion: "1.0.0.0", parameters: { password: { reference } } },
    });
    azure.setSecret(vault, "admin", "one");
    await apply(SECURE, { parametersFile: "values.json" });
    expect((await run("apply")).outcome).toBe("unchanged");
    azure.setSecret(vault, "admin", "two");
    expect((await run("apply")).outcome).toBe("updated");
    expect(azure.resource("shop", "Microsoft.Storage/storageAccounts/logs").properties.key).toBe(
      "two",
    );
    azure.intercept = ({ action }) => (action === "GetVaultSecret" ? denial() : undefined);
    expect((await run("apply")).outcome).toBe("updated");
    await apply(SECURE, {
      parameters: { password: { reference: { ...reference, secretVersion: "1" } } },
    });
    expect((await run("apply")).outcome).toBe("unchanged");
  });
});

describe("links", () => {
  const [MAIN, VALUES] = ["https://files.invalid/main.json", "https://files.invalid/values.json"];
  const linked = { template: undefined, templateLink: MAIN };
  const sized = (value: string) =>
    taking({ size: { type: "int" } }, { outputs: { EDGE_NAME: { type: "string", value } } });

  it("deploy again only when what they point to has moved", async () => {
    const { azure, apply, run } = await createScene();
    azure.cloud.links.set(MAIN, sized("a")).set(VALUES, { parameters: { size: { value: 1 } } });
    expect((await apply(undefined, { ...linked, parametersLink: VALUES })).outputs).toEqual({
      EDGE_NAME: "a",
    });
    expect((await run("apply")).outcome).toBe("unchanged");
    azure.cloud.links.set(MAIN, sized("b"));
    expect((await run("apply")).outputs).toEqual({ EDGE_NAME: "b" });
    azure.cloud.links.set(VALUES, { parameters: { size: { value: 2 } } });
    expect((await run("apply")).outcome).toBe("updated");
    expect(azure.count("PutDeployment")).toBe(3);
  });

  it("take their types from the last deployment", async () => {
    const { azure, apply, sent } = await createScene();
    azure.cloud.links.set(MAIN, sized("a"));
    expect((await apply(undefined, { ...linked, parameters: { size: 1 } })).error.hint).toContain(
      "{ value: 3 }",
    );
    await apply(undefined, { ...linked, parameters: { size: { value: 1 } } });
    await apply(undefined, { ...linked, parameters: { size: 2 } });
    expect(sent().parameters).toEqual({ size: { value: 2 } });
  });

  it("inside a template are looked into by what-if", async () => {
    const { azure, apply, run } = await createScene();
    azure.cloud.links.set(MAIN, template([storage("logs")]));
    const properties = { mode: "Incremental", templateLink: { uri: MAIN } };
    await apply(template([{ type: "Microsoft.Resources/deployments", name: "inner", properties }]));
    expect((await run("apply")).outcome).toBe("unchanged");
    azure.cloud.links.set(MAIN, template([storage("logs"), storage("files")]));
    expect((await run("apply")).outcome).toBe("updated");
  });

  it("to a template with nested deployments do not deploy on what-if's noise", async () => {
    const { azure, apply, run } = await createScene();
    azure.cloud.links.set(MAIN, template([nested("module", [storage("logs")])]));
    await apply(undefined, linked);
    azure.addResource(
      "shop",
      "Microsoft.Storage/storageAccounts/logs",
      storage("logs", { azuresOwnDefault: true }),
    );
    expect((await run("apply")).outcome).toBe("unchanged");
  });

  it("to a template that holds a Key Vault reference are never taken for unchanged", async () => {
    const { azure, apply, run } = await createScene();
    const vault = azure.id("keys", "Microsoft.KeyVault/vaults/main");
    const parameters = {
      password: { reference: { keyVault: { id: vault }, secretName: "admin" } },
    };
    const inner = taking({ password: { type: "securestring" } });
    const properties = {
      mode: "Incremental",
      expressionEvaluationOptions: { scope: "inner" },
      template: inner,
      parameters,
    };
    azure.cloud.links.set(MAIN, template([nested("module", [], { properties })]));
    azure.setSecret(vault, "admin", "one");
    expect((await apply(undefined, linked)).outcome).toBe("created");
    azure.setSecret(vault, "admin", "two");
    expect((await run("apply")).outcome).toBe("updated");
  });

  it("get a secret only for a parameter that turns out to be secure", async () => {
    const { azure, world, apply, run } = await createScene();
    world.aws.secrets.set("admin", SECRET);
    azure.cloud.links.set(MAIN, taking({ password: { type: "string" } }));
    const refused = await apply(undefined, {
      ...linked,
      parameters: { password: { $secret: "admin" } },
    });
    expect(refused.error.code).toBe("SecretNotAllowed");
    expect(azure.count("PutDeployment")).toBe(0);
    azure.cloud.links.set(MAIN, SECURE);
    expect([(await run("apply")).outcome, (await run("apply")).outcome]).toEqual([
      "created",
      "unchanged",
    ]);
  });
});

function ledgerText(dir: string): string {
  return readdirSync(join(dir, ".stackhand/ledger"), { recursive: true, withFileTypes: true })
    .filter((entry) => entry.isFile())
    .map((entry) => readFileSync(join(entry.parentPath, entry.name), "utf8"))
    .join();
}
