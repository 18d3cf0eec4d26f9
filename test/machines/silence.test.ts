import { createServer as createTlsServer } from "node:https";
import { createServer } from "node:net";
import { describe, expect, it } from "vitest";
import { loopbackCertificate } from "../../testkit/fakes/azure/certificate.ts";
import { storage, template } from "../azure/templates.ts";
import { declareApp, service, topic } from "../stack/templates.ts";
import { createWorld } from "../support/world.ts";
import { createMachine, listen } from "./machine.ts";

const waits = { noticeMs: 20, silenceMs: 300, giveUpMs: 200 };
const errorOf = ({ error, resources }) => error ?? Object.values(resources)[0].error;

const STALLS = [
  ["never answers", () => true],
  ["stalls after its headers", (_, response) => (response.writeHead(200).write("<"), true)],
  ["stalls in an error", (_, response) => (response.writeHead(400).write("<"), true)],
];

describe("the command says what it waits for, and gives up", { timeout: 15_000 }, () => {
  it.each(STALLS)("when AWS %s", async (_, stall) => {
    const machine = await createMachine();
    machine.answer = stall;
    const ran = await machine.json(["apply"], { waits });
    expect(ran.stderr).toContain("Waiting for GetCallerIdentity in us-east-1");
    expect(ran.error).toMatchObject({
      code: "NoAnswer",
      message: expect.stringContaining("GetCallerIdentity in us-east-1"),
    });
  });

  it("when a template in S3 stalls half way", async () => {
    const machine = await createMachine();
    machine.declare({ app: { kind: "stack", template: "s3://templates/app.yaml" } });
    machine.answer = (_, response) => {
      response.writeHead(200, { etag: '"1"', "content-length": 100 }).write("Resources:");
      return true;
    };
    const { stderr, error } = await machine.json(["plan"], { waits });
    expect(stderr).toContain("Waiting for GetObject on s3://templates/app.yaml");
    expect(error.code).toBe("NoAnswer");
  });

  it("when the proxy never answers", async () => {
    const machine = await createMachine({ certificate: loopbackCertificate() });
    machine.set({ HTTPS_PROXY: await listen(createServer()) });
    expect((await machine.json(["plan"], { waits })).error.code).toBe("NoAnswer");
  });

  it("when a profile's role gets no answer", async () => {
    const machine = await createMachine();
    machine.configure(
      "[default]\nrole_arn = arn:aws:iam::444455556666:role/deploy\nsource_profile = base",
      "[base]\naws_access_key_id = test\naws_secret_access_key = test",
    );
    machine.answer = () => true;
    const { stderr, error } = await machine.json(["plan"], { waits });
    expect([stderr, error.code]).toEqual([expect.stringContaining("AWS sign-in"), "NoAnswer"]);
  });

  describe.each([
    ["Azure", {}, /GET \/subscriptions\/.*shop/],
    ["Azure's sign-in", { STACKHAND_AZURE_TOKEN: undefined, AZURE_CLIENT_SECRET: "x" }, /sign-in/],
  ])("when %s", (_, variables, call) => {
    it.each(STALLS)("%s", async (_name, stall) => {
      const [machine, certificate] = [await createMachine(), loopbackCertificate()];
      const url = `https://${await listen(createTlsServer(certificate, stall))}`;
      machine.write({ "ca.pem": certificate.cert });
      const templateBody = template([storage("logs")]);
      machine.declare({
        edge: { kind: "azure", subscription: "1", resourceGroup: "shop", templateBody },
      });
      machine.set({
        STACKHAND_AZURE_ENDPOINT: url,
        AZURE_AUTHORITY_HOST: url,
        AZURE_TENANT_ID: "tenant",
        AZURE_CLIENT_ID: "client",
        REQUESTS_CA_BUNDLE: machine.path("ca.pem"),
        ...variables,
      });
      const ran = await machine.json(["plan"], { waits });
      expect(ran.stderr).toMatch(call);
      expect(errorOf(ran)).toMatchObject({
        code: "NoAnswer",
        message: expect.stringMatching(call),
      });
    });
  });
});

describe("with the usual limits", () => {
  /** The calls that `matches` picks end as a stalled one does: in 30 s, with no reply. */
  function silence(world, matches) {
    world.aws.intercept = async (call) => {
      if (matches(call)) return world.clock.sleep(30_000).then(() => "lose-reply");
    };
  }

  it.each([
    ["every call", () => true, 1],
    ["the reads of 100 stacks", ({ action }) => action === "GetTemplate", 100],
  ])("silence on %s ends the run within two minutes", async (_, matches, count) => {
    const world = await createWorld({ sockets: false });
    const stack = { kind: "stack", templateBody: { Resources: { Main: topic() } } };
    world.declare(Object.fromEntries(Array.from({ length: count }, (_, n) => [`s${n}`, stack])));
    await world.apply();
    world.loseLedger();
    silence(world, matches);
    const since = world.clock.now();
    const ran = await world.plan();
    expect([ran.code, errorOf(ran).code]).toEqual([1, "NoAnswer"]);
    expect(world.clock.now() - since).toBeLessThan(120_000);
  });

  it("a gateway that answers 504 in AWS's place does not prolong it", async () => {
    const world = await createWorld({ sockets: false });
    declareApp(world, service(topic));
    world.aws.mount("cloudformation", () =>
      world.clock.sleep(25_000).then(() => ({ status: 504 })),
    );
    const since = world.clock.now();
    expect(errorOf(await world.plan())).toMatchObject({
      code: "NoAnswer",
      message: expect.stringContaining("504"),
    });
    expect(world.clock.now() - since).toBeLessThan(120_000);
  });

  it("a run that has begun a change sits out five minutes of silence", async () => {
    const world = await createWorld({ sockets: false });
    declareApp(world, service(topic));
    const until = world.clock.now() + 300_000;
    silence(world, ({ at }) => world.cfn.stack("app") && at < until);
    expect((await world.apply()).resources.app.outcome).toBe("created");
  });
});
