import { rootCertificates } from "node:tls";
import { describe, expect, it, onTestFinished } from "vitest";
import { loopbackCertificate } from "../../testkit/fakes/azure/certificate.ts";
import { FakeAzure } from "../../testkit/fakes/azure/index.ts";
import { storage, template } from "../azure/templates.ts";
import { createMachine, createProxy } from "./machine.ts";

async function companyMachine() {
  const certificate = loopbackCertificate();
  const machine = await createMachine({ certificate });
  machine.write({ "ca.pem": certificate.cert });
  return Object.assign(machine, { ca: machine.path("ca.pem") });
}

describe("AWS is reached", () => {
  it.each([
    ["HTTPS_PROXY", "http://"],
    ["https_proxy", ""],
  ])("through %s=%sHOST:PORT", async (variable, scheme) => {
    const [machine, proxy] = [await companyMachine(), await createProxy()];
    machine.set({ [variable]: scheme + proxy.address, AWS_CA_BUNDLE: machine.ca });
    expect((await machine.json(["apply"])).resources.app.outcome).toBe("created");
    expect(new Set(proxy.seen)).toEqual(new Set([machine.address]));
  });

  it("through HTTP_PROXY where the endpoint is plain HTTP", async () => {
    const [machine, proxy] = [await createMachine(), await createProxy()];
    machine.set({ HTTP_PROXY: `http://${proxy.address}` });
    expect((await machine.json(["plan"])).code).toBe(0);
    expect(proxy.seen).toHaveLength(machine.requests.length);
  });

  it("directly where NO_PROXY says so", async () => {
    const [machine, proxy] = [await companyMachine(), await createProxy()];
    machine.set({
      HTTPS_PROXY: proxy.address,
      NO_PROXY: "a, 127.0.0.1",
      AWS_CA_BUNDLE: machine.ca,
    });
    expect([(await machine.json(["plan"])).code, proxy.seen]).toEqual([0, []]);
  });

  it("with the proxy's password, which no error repeats", async () => {
    const [machine, proxy] = [await companyMachine(), await createProxy({ login: "ana:p@ss" })];
    machine.set({ HTTPS_PROXY: `http://ana:p%40ss@${proxy.address}`, AWS_CA_BUNDLE: machine.ca });
    expect((await machine.json(["plan"])).code).toBe(0);
    machine.set({ HTTPS_PROXY: `http://ana:hunter2@${proxy.address}` });
    const { error, stdout, stderr } = await machine.json(["plan"]);
    expect(error).toMatchObject({ code: "ProxyRefused", message: expect.stringContaining("407") });
    expect(stdout + stderr).not.toContain("hunter2");
  });

  it.each([["socks5://ana:hunter2@127.0.0.1:9"], ["http://ana:hunter2@127.0.0.1:port"]])(
    "never directly when the proxy is %s",
    async (HTTPS_PROXY) => {
      const machine = await companyMachine();
      machine.set({ HTTPS_PROXY, AWS_CA_BUNDLE: machine.ca });
      const { error, stdout } = await machine.json(["plan"]);
      expect([error.code, machine.requests]).toEqual(["BadProxy", []]);
      expect(stdout).not.toContain("hunter2");
    },
  );
});

describe("a company's certificate", () => {
  it.each([["AWS_CA_BUNDLE"], ["REQUESTS_CA_BUNDLE"]])("is trusted through %s", async (name) => {
    const machine = await companyMachine();
    machine.set({ [name]: machine.ca });
    expect((await machine.json(["plan"])).code).toBe(0);
  });

  it.each([
    ["[default]", []],
    ["[profile work]", ["--profile", "work"]],
  ])("is trusted through ca_bundle in %s", async (section, flags) => {
    const machine = await companyMachine();
    const keys = "aws_access_key_id = test\naws_secret_access_key = test";
    machine.configure(`${section}\n${keys}\nca_bundle = ~/ca.pem`);
    expect((await machine.json(["plan", ...flags])).code).toBe(0);
  });

  it("is still trusted through NODE_EXTRA_CA_CERTS beside another bundle", async () => {
    const machine = await companyMachine();
    machine.write({ "other.pem": rootCertificates[0] });
    machine.set({ REQUESTS_CA_BUNDLE: machine.path("other.pem"), NODE_EXTRA_CA_CERTS: machine.ca });
    expect((await machine.json(["plan"])).code).toBe(0);
  });

  it("is refused otherwise, with the setting to use", async () => {
    const machine = await companyMachine();
    expect((await machine.json(["plan"])).error).toMatchObject({
      code: "UntrustedCertificate",
      hint: expect.stringContaining("AWS_CA_BUNDLE"),
    });
  });

  it.each([["missing.pem"], ["stackhand.yaml"]])("cannot be in %s", async (file) => {
    const machine = await companyMachine();
    machine.set({ AWS_CA_BUNDLE: machine.path(file) });
    expect(await machine.json(["plan"])).toMatchObject({ code: 2, error: { code: "BadCaBundle" } });
  });
});

describe("Azure", () => {
  async function azureMachine() {
    const machine = await createMachine();
    let now = 0;
    const azure = new FakeAzure({ now: () => (now += 5_000) });
    const { url, ca } = await azure.listen();
    onTestFinished(() => azure.close());
    machine.write({ "ca.pem": ca });
    const templateBody = template([storage("logs")]);
    machine.declare({
      edge: { kind: "azure", resourceGroup: "shop", location: "westeurope", templateBody },
    });
    machine.set({ ...azure.env(url), REQUESTS_CA_BUNDLE: machine.path("ca.pem") });
    return Object.assign(machine, { azure, url });
  }

  it.each([["http://"], [""]])("signs in and plans through %sHOST:PORT", async (scheme) => {
    const [machine, proxy] = [await azureMachine(), await createProxy()];
    machine.azure.credentials.add("secret");
    machine.set({
      HTTPS_PROXY: scheme + proxy.address,
      STACKHAND_AZURE_TOKEN: undefined,
      AZURE_AUTHORITY_HOST: machine.url,
      AZURE_TENANT_ID: "tenant",
      AZURE_CLIENT_ID: "client",
      AZURE_CLIENT_SECRET: "secret",
    });
    expect((await machine.json(["plan"])).resources.edge).toMatchObject({ action: "create" });
    expect(new Set(proxy.seen)).toEqual(new Set([new URL(machine.url).host]));
  });

  it("keeps to NO_PROXY", async () => {
    const [machine, proxy] = [await azureMachine(), await createProxy()];
    machine.set({ HTTPS_PROXY: `http://${proxy.address}`, NO_PROXY: "*" });
    expect([(await machine.json(["plan"])).code, proxy.seen]).toEqual([0, []]);
  });

  it("does not retry a certificate that is not trusted", async () => {
    const machine = await azureMachine();
    machine.set({ REQUESTS_CA_BUNDLE: undefined });
    const { error, resources } = await machine.json(["plan"]);
    expect((error ?? resources.edge.error).code).toBe("UntrustedCertificate");
  }, 20_000);
});
