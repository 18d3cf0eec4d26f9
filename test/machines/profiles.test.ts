import { createHash } from "node:crypto";
import { describe, expect, it } from "vitest";
import { loopbackCertificate } from "../../testkit/fakes/azure/certificate.ts";
import { declareApp, service, topic } from "../stack/templates.ts";
import { createWorld } from "../support/world.ts";
import { createMachine, createProxy } from "./machine.ts";

const ROLE = "arn:aws:iam::444455556666:role/deploy";
const KEYS = "aws_access_key_id = AKIABASE\naws_secret_access_key = test\n";
const BASE = `[base]\n${KEYS}`;
const FUTURE = "2099-01-01T00:00:00Z";

const signer = ({ requests }) => /Credential=(\w+)/.exec(requests.at(-1).headers.authorization)[1];
const assumed = ({ aws }) => aws.calls.filter(({ action }) => action === "AssumeRole");

describe("a profile signs in", () => {
  it.each([
    ["with keys in the config file", `[profile work]\n${KEYS}`, /^AKIABASE$/],
    ["with a role", `[profile work]\nrole_arn = ${ROLE}\nsource_profile = base`, /^ASIA/],
    [
      "with a role and its own keys",
      `[profile work]\nrole_arn = ${ROLE}\nsource_profile = work\n${KEYS}`,
      /^ASIA/,
    ],
    [
      "with a chain of roles",
      `[profile hop]\nrole_arn = ${ROLE}2\nsource_profile = base\n[profile work]\nrole_arn = ${ROLE}\nsource_profile = hop`,
      /^ASIA/,
    ],
  ])("%s", async (_, config, key) => {
    const machine = await createMachine();
    machine.configure(config, BASE);
    expect((await machine.json(["plan", "--profile", "work"])).code).toBe(0);
    expect(signer(machine)).toMatch(key);
  });

  it("with a credential process", async () => {
    const machine = await createMachine();
    const keys = { Version: 1, AccessKeyId: "AKIAPROCESS", SecretAccessKey: "test" };
    machine.write({ "keys.cjs": `console.log('${JSON.stringify(keys)}')` });
    machine.configure(
      `[default]\ncredential_process = "${process.execPath}" "${machine.path("keys.cjs")}"`,
    );
    expect([(await machine.json(["plan"])).code, signer(machine)]).toEqual([0, "AKIAPROCESS"]);
  });

  it("with the environment's keys, if AWS_PROFILE names one that has only settings", async () => {
    const machine = await createMachine();
    machine.configure("[profile work]\nregion = us-east-1");
    machine.set({ AWS_PROFILE: "work", AWS_ACCESS_KEY_ID: "AKIAENV", AWS_SECRET_ACCESS_KEY: "x" });
    expect([(await machine.json(["plan"])).code, signer(machine)]).toEqual([0, "AKIAENV"]);
  });

  it("or says which step of signing in was denied", async () => {
    const machine = await createMachine();
    machine.configure(`[profile work]\nrole_arn = ${ROLE}\nsource_profile = base`, BASE);
    machine.aws.settings.unassumableRoles.push(ROLE);
    expect((await machine.json(["plan", "--profile", "work"])).error).toMatchObject({
      code: "BadCredentials",
      message: expect.stringMatching(/profile "work".*sts:AssumeRole.*status 403/),
    });
  });
});

describe("a profile with mfa_serial", () => {
  const SERIAL = "arn:aws:iam::111122223333:mfa/ana";
  const settings = `role_arn = ${ROLE}\nsource_profile = base\nmfa_serial = ${SERIAL}`;

  it.each([
    ["[profile work]", ["--profile", "work"]],
    ["[default]", []],
  ])("asks once, and %s has one session for the whole run", async (section, flags) => {
    const machine = await createMachine();
    machine.configure(`${section}\n${settings}`, BASE);
    const stack = { kind: "stack", templateBody: { Resources: { Main: topic() } } };
    machine.declare({ a: stack, b: { ...stack, region: "eu-west-1" } });
    const { code, stderr } = await machine.json(["plan", ...flags], { typed: "123456" });
    expect([code, stderr.split(`MFA code for ${SERIAL}`).length - 1]).toEqual([0, 1]);
    expect(assumed(machine)).toMatchObject([
      { input: { SerialNumber: SERIAL, TokenCode: "123456" } },
    ]);
  });

  it.each([[undefined], ["12345"]])("says what to do when the code is %s", async (typed) => {
    const machine = await createMachine();
    machine.configure(`[default]\n${settings}`, BASE);
    const ran = await machine.json(["apply"], { typed });
    expect([ran, machine.aws.calls]).toMatchObject([{ code: 2, error: { code: "MfaNeeded" } }, []]);
  });
});

describe("an SSO profile", () => {
  async function signedIn(expiresAt, options = {}) {
    const machine = await createMachine(options);
    machine.configure(
      "[profile work]\nsso_session = corp\nsso_account_id = 111122223333\nsso_role_name = Deploy\n" +
        "[sso-session corp]\nsso_region = us-east-1\nsso_start_url = https://127.0.0.1:9/start",
    );
    const cache = `.aws/sso/cache/${createHash("sha1").update("corp").digest("hex")}.json`;
    machine.write({ [cache]: { accessToken: "token", expiresAt } });
    machine.answer = ({ url }, response) => {
      if (!url.startsWith("/federation/credentials")) return false;
      const keys = { accessKeyId: "ASIASSO", secretAccessKey: "test", sessionToken: "test" };
      response.end(
        JSON.stringify({ roleCredentials: { ...keys, expiration: Date.parse(FUTURE) } }),
      );
      return true;
    };
    return machine;
  }

  it("signs in through the proxy, with the company's certificate", async () => {
    const certificate = loopbackCertificate();
    const [machine, proxy] = [await signedIn(FUTURE, { certificate }), await createProxy()];
    machine.write({ "ca.pem": certificate.cert });
    machine.set({ HTTPS_PROXY: `http://${proxy.address}`, AWS_CA_BUNDLE: machine.path("ca.pem") });
    expect((await machine.json(["plan", "--profile", "work"])).code).toBe(0);
    expect([signer(machine), proxy.seen[0]]).toEqual(["ASIASSO", machine.address]);
  });

  it("names the command that renews its session", async () => {
    const machine = await signedIn("2020-01-01T00:00:00Z");
    const { error } = await machine.json(["plan", "--profile", "work"]);
    expect(error.hint).toContain("aws sso login --profile work");
  });
});

describe("a role is assumed in a region that every account has", () => {
  it.each([
    ["eu-west-1", "ap-east-1", "eu-west-1"],
    ["ap-east-1", "ap-east-1", "us-east-1"],
    ["ap-east-1", "eu-west-1", "eu-west-1"],
    ["us-east-1", "us-gov-west-1", "us-gov-west-1"],
  ])("from %s for %s: in %s", async (home, region, expected) => {
    const world = await createWorld();
    world.env.AWS_REGION = home;
    declareApp(world, service(topic), { region, assumeRole: ROLE });
    expect((await world.plan()).code).toBe(0);
    expect(assumed(world)).toMatchObject([{ region: expected }]);
  });

  it("and so is a profile's", async () => {
    const machine = await createMachine();
    machine.configure(`[default]\nrole_arn = ${ROLE}\nsource_profile = base`, BASE);
    declareApp(machine, service(topic), { region: "ap-east-1" });
    expect((await machine.json(["plan"])).code).toBe(0);
    expect(assumed(machine)).toMatchObject([{ region: "us-east-1" }]);
  });
});
