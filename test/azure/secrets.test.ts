import { describe, expect, it } from "vitest";
import { azure as kind } from "../../kinds/azure/kind.ts";
import { follow } from "../../kinds/azure/template-flow.ts";
import { isSecret } from "../../kinds/azure/unknown.ts";
import { SUBSCRIPTION } from "../../testkit/fakes/azure/index.ts";
import type { Json } from "../../testkit/fakes/azure/protocol.ts";
import { createScene, denial } from "./scene.ts";
import { nested, resource, storage, template } from "./templates.ts";

/** Plain words, which the lifecycle cannot tell from any other text. */
const [OLD, NEW] = ["swordfish", "barracuda"];
const PASSWORD = "[parameters('password')]";
const LINK = "https://files.invalid/inner.json";
const SITE = "Microsoft.Web/sites";

const output = (value: Json, type = "string") => ({ type, value });
const taking = (resources: Json[], rest: Json = {}): Json =>
  template(resources, { parameters: { password: { type: "securestring" } }, ...rest });
const site = (value: string, more: Json = {}): Json =>
  resource(SITE, "front", { siteConfig: { appSettings: [{ name: "DB", value }] }, ...more });
const INNER = template([storage("inner", { key: "[parameters('given')]" })], {
  parameters: { given: { type: "string" } },
  outputs: {
    echo: output("[parameters('given')]"),
    host: output("[reference('inner').primaryEndpoints.blob]"),
  },
});
const module = (source: Json): Json => {
  const parameters = { given: { value: PASSWORD } };
  return nested("module", [], {
    properties: {
      mode: "Incremental",
      expressionEvaluationOptions: { scope: "inner" },
      parameters,
      ...source,
    },
  });
};

/** The password is in Key Vault, so no run ever has it. */
async function vaultScene() {
  const scene = await createScene();
  const id = scene.azure.id("keys", "Microsoft.KeyVault/vaults/main");
  const rotate = (value: string) => scene.azure.setSecret(id, "admin", value);
  rotate(OLD);
  scene.azure.cloud.links.set(LINK, INNER);
  const fields = {
    parameters: { password: { reference: { keyVault: { id }, secretName: "admin" } } },
  };
  return { ...scene, rotate, fields };
}

describe("an output", () => {
  it.each<[string, Json, Json[], Json?]>([
    ["a function", "[concat('db://', parameters('PASSWORD'))]", []],
    [
      "variables",
      "[variables('b').text]",
      [],
      { variables: { a: PASSWORD, b: { text: "[format('{0}!', variables('a'))]" } } },
    ],
    ["a computed name", "[parameters(concat('pass', 'word'))]", []],
    ["a resource", "[reference('front').siteConfig.appSettings[0].value]", [site(PASSWORD)]],
    ["a resource's id", `[string(reference(resourceId('${SITE}', 'front')))]`, [site(PASSWORD)]],
    [
      "a copy loop",
      "[reference('logs1').key]",
      [
        {
          ...storage("[concat('logs', copyIndex())]", { key: PASSWORD }),
          copy: { name: "all", count: 2 },
        },
      ],
    ],
    [
      "a nested template",
      "[reference('module').outputs.echo.value]",
      [module({ template: INNER })],
    ],
    [
      "a linked template",
      "[reference('module').outputs.echo.value]",
      [module({ templateLink: { uri: LINK } })],
    ],
    [
      "a template in the outer scope",
      "[reference('module').outputs.echo.value]",
      [
        nested("module", [], {
          properties: { template: template([], { outputs: { echo: output(PASSWORD) } }) },
        }),
      ],
    ],
    ["a list of keys", "[listKeys('logs', '2024-01-01').keys[0].value]", [storage("logs")]],
  ])(
    "that a secret reaches through %s is masked in every command",
    async (_, value, resources, rest) => {
      const { world, apply, run, fields } = await vaultScene();
      const results = [
        await apply(taking(resources, { ...rest, outputs: { leak: output(value) } }), fields),
      ];
      for (const command of ["apply", "drift", "status"]) results.push(await run(command));
      expect(results.map(({ outputs }) => outputs)).toEqual(results.map(() => ({ leak: "****" })));
      expect(JSON.stringify([results, world.history])).not.toContain(OLD);
    },
  );

  it.each([{ template: INNER }, { templateLink: { uri: LINK } }])(
    "of a module's address is no secret",
    async (source) => {
      const { apply, fields } = await vaultScene();
      const outputs = { host: output("[reference('module').outputs.host.value]") };
      expect((await apply(taking([module(source)], { outputs }), fields)).outputs).toEqual({
        host: "https://inner.blob.core.windows.net/",
      });
    },
  );

  it("keeps a server's address although it contains the secure user name", async () => {
    const { world, apply } = await createScene();
    world.aws.secrets.set("user", "postgres");
    const host = "[reference('shop-postgres').primaryEndpoints.blob]";
    const outputs = {
      host: output(host),
      both: output({ host, user: "[reference('shop-postgres').login]" }, "object"),
    };
    const result = await apply(
      taking([storage("shop-postgres", { login: PASSWORD })], { outputs }),
      { parameters: { password: { $secret: "user" } } },
    );
    const address = "https://shop-postgres.blob.core.windows.net/";
    expect(result.outputs).toEqual({ host: address, both: { host: address, user: "****" } });
  });

  it.each([
    ["[reference('db').outputs.login.value.password]", true],
    ["[reference('db').outputs.login.value.host]", false],
    ["[tryGet(reference('db', '2024-01-01', 'Full'), 'properties', 'outputs', 'login')]", true],
    ["[map(references('db'), lambda('each', lambdaVariables('each').outputs))]", true],
    ["[variables('users')[0].password]", true],
    ["[variables('users')[copyIndex()].name]", false],
    ["[union(createObject('host', 'a'), createObject('key', parameters('password'))).host]", false],
    ["[if(empty(parameters('password')), 'key', 'password')]", false],
    ["[own.wrap(parameters('password'))]", true],
    ["[uniqueString(parameters('password'))]", true],
    ["[[parameters('password')]", false],
    ["[concat('parameters(''password'')')]", false],
  ])("of %s in language version 2 is secret: %s", (value, expected) => {
    const inner = template([], {
      parameters: { given: { type: "string" } },
      outputs: {
        login: output({ host: "db.invalid", password: "[parameters('given')]" }, "object"),
      },
    });
    const db = {
      ...nested("[uniqueString('db')]", []),
      properties: { template: inner, parameters: { given: { value: PASSWORD } } },
    };
    const variables = {
      copy: [
        { name: "users", count: 2, input: { name: "[copyIndex('users')]", password: PASSWORD } },
      ],
    };
    const written = {
      ...taking([], { languageVersion: "2.0", variables, outputs: { it: output(value) } }),
      resources: { db },
    };
    expect(isSecret(follow(written, {}).outputs.it)).toBe(expected);
  });

  it("is judged by the template that is deployed, and masked if that cannot be read", async () => {
    const { azure, apply, declare, run, fields } = await vaultScene();
    await apply(taking([], { outputs: { note: output(PASSWORD) } }), fields);
    declare(template([], { outputs: { note: output("harmless") } }));
    expect((await run("drift")).outputs).toEqual({ note: "****" });
    azure.intercept = ({ action }) => (action === "ExportTemplate" ? denial() : undefined);
    expect((await run("drift")).outputs).toEqual({ note: "****" });
  });

  it("is revealed on request", async () => {
    const { azure, clock, apply, fields } = await vaultScene();
    const deployed = taking([], { outputs: { DB_URL: output(PASSWORD) } });
    await apply(deployed, fields);
    const spec = { kind: "azure", name: "edge", resourceGroup: "shop" };
    const loaded: Json = {
      spec,
      source: { template: deployed },
      place: { subscription: SUBSCRIPTION, name: "edge" },
    };
    expect(await kind.reveal?.({ ...loaded, ports: { clock, azure: azure.port() } })).toEqual({
      DB_URL: OLD,
    });
  });
});

describe("a plan", () => {
  it("does not show the password that a setting had, and still shows the other properties", async () => {
    const { apply, declare, run, fields } = await vaultScene();
    await apply(taking([site(PASSWORD, { tier: "Basic" })]), fields);
    declare(template([site("none", { tier: "Premium" })]));
    for (const command of ["plan", "drift", "apply"]) {
      expect((await run(command)).changes[0].properties).toEqual([
        { path: "properties.siteConfig.appSettings[0].value", before: "****", after: "none" },
        { path: "properties.tier", before: "Basic", after: "Premium" },
      ]);
    }
  });

  it("does not show one that was set several deployments ago", async () => {
    const { world, apply, fields } = await vaultScene();
    await apply(taking([site(PASSWORD)]), fields);
    await apply(template([storage("logs")]));
    await apply(template([storage("files")]));
    world.loseLedger();
    const result = await apply(template([resource(SITE, "front")]));
    expect(result.changes[0].properties[0].before).toEqual({
      appSettings: [{ name: "DB", value: "****" }],
    });
    expect(result.printed).not.toContain(OLD);
  });

  it("does not show a default that another tool's deployment made from a secret", async () => {
    const { azure, clock, declare, run, fields } = await vaultScene();
    const url = { type: "string", defaultValue: "[concat('db://', parameters('password'))]" };
    const deriving = template([], { parameters: { password: { type: "securestring" }, url } });
    azure.addGroup("shop");
    azure.deploy("shop", "edge", deriving, fields.parameters);
    await clock.sleep(60_000);
    declare(deriving, fields);
    expect((await run("plan")).parameters.url.value).toBe("****");
  });
});

it("a name that is made from a secret is masked wherever its id is shown", async () => {
  const { azure, world, apply, run, rotate, fields } = await vaultScene();
  const named = taking([storage("[concat('db', parameters('password'))]"), storage("logs")]);
  const results = [await apply(named, fields)];
  rotate(NEW);
  results.push(await apply(named, { ...fields, mode: "complete" }), await apply(named, fields));
  azure.cloud.locks.add(azure.id("shop"));
  results.push(await run("destroy", "--yes"));
  expect(results.map(({ outcome }) => outcome)).toEqual([
    "created",
    "needs-approval",
    "updated",
    "failed",
  ]);
  expect(results[0].resources).toEqual(
    ["****", "logs"].map((name) => expect.stringContaining(`storageAccounts/${name}`)),
  );
  expect(JSON.stringify([results, world.history])).not.toMatch(new RegExp(`${OLD}|${NEW}`));
});

describe("a reason for a failure", () => {
  const error = { code: "Weak", message: `The value '${OLD}' is too weak for front.` };

  it("keeps only its known words where the resource takes a secret", async () => {
    const { azure, world, apply, fields } = await vaultScene();
    azure.cloud.failures
      .set("front", { error })
      .set("logs", { error: { code: "Odd", message: "Zone westeurope-9 hiccuped." } });
    const result = await apply(taking([site(PASSWORD), storage("logs")]), fields);
    expect(result.error.causes.map(({ reason }: Json) => reason)).toEqual([
      "Zone westeurope-9 hiccuped.",
      "The value '****' is too weak for front.",
    ]);
    expect(JSON.stringify([result, world.history])).not.toContain(OLD);
  });

  it.each([
    ["WhatIf", 400],
    ["WhatIf", 403],
    ["PutDeployment", 400],
  ])("quotes no secret when %s is refused with %i", async (refused, status) => {
    const { azure, world, apply, fields } = await vaultScene();
    azure.intercept = ({ action }) =>
      action === refused ? { status, body: { error } } : undefined;
    const result = await apply(taking([site(PASSWORD)]), fields);
    expect(result.error.message).toContain("The value '****' is too weak");
    expect(JSON.stringify([result, world.history])).not.toContain(OLD);
  });
});
