import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { delimiter, join } from "node:path";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { failureOf } from "../../core/basics/errors.ts";
import type { Ports } from "../../core/ports/ports.ts";
import { Session } from "../../kinds/azure/session.ts";
import { FakeAzure, SUBSCRIPTION } from "../../testkit/fakes/azure/index.ts";
import type { Json } from "../../testkit/fakes/azure/protocol.ts";
import { VirtualClock } from "../../testkit/virtual-clock.ts";

/**
 * Real credential classes and clients over HTTPS. `aws` answers the one AWS call that an
 * installation makes.
 */
async function connect(settings: Record<string, string>, aws?: (input: Json) => Json) {
  const clock = new VirtualClock();
  const azure = new FakeAzure(clock);
  const { url, ca } = await azure.listen();
  onTestFinished(() => azure.close());
  azure.addGroup("shop");
  azure.credentials.add("right");
  const env = {
    STACKHAND_AZURE_ENDPOINT: url,
    AZURE_AUTHORITY_HOST: url,
    AZURE_TENANT_ID: "tenant",
    AZURE_CLIENT_ID: "app",
    ...settings,
  };
  const ports = {
    clock,
    azure: { env, clientOptions: { tlsOptions: { ca } } },
    ...(aws && {
      installation: {},
      aws: { client: () => ({ send: async ({ input }: Json) => aws(input) }) },
    }),
  } as unknown as Ports;
  const read = async () =>
    (await (await Session.of(ports).resources(SUBSCRIPTION)).resourceGroups.get("shop")).name;
  const form = () => azure.calls.findLast(({ action }) => action === "SignIn")?.body;
  return { azure, ports, read, form };
}

describe("on a workstation", () => {
  it("signs in once with a client secret", async () => {
    const { azure, read, form } = await connect({ AZURE_CLIENT_SECRET: "right" });
    expect([await read(), await read()]).toEqual(["shop", "shop"]);
    expect(form()).toMatchObject({ client_id: "app", client_secret: "right" });
    expect(azure.calls.filter(({ path }) => path.endsWith("/token"))).toHaveLength(1);
  });

  it("signs in with a federated token file", async () => {
    const dir = mkdtempSync(join(tmpdir(), "stackhand-token-"));
    onTestFinished(() => rmSync(dir, { recursive: true }));
    writeFileSync(join(dir, "token"), "right");
    const { read } = await connect({ AZURE_FEDERATED_TOKEN_FILE: join(dir, "token") });
    expect(await read()).toBe("shop");
  });

  it.each<Record<string, string>>([
    { AZURE_CLIENT_SECRET: "not-the-one" },
    { STACKHAND_AZURE_TOKEN: "not-the-one" },
  ])("reports a wrong %j without repeating it", async (settings) => {
    const { read } = await connect(settings);
    const failure = await read().catch(failureOf);
    expect(failure).toMatchObject({ code: "AzureSignInFailed" });
    expect(JSON.stringify(failure)).not.toContain("not-the-one");
  });

  it("takes an outage of the sign-in service as passing", async () => {
    const { azure, read } = await connect({ AZURE_CLIENT_SECRET: "right" });
    azure.intercept = ({ path }) => (path.endsWith("/token") ? "lose-reply" : undefined);
    expect(await read().catch(failureOf)).toMatchObject({ nature: "transient" });
  });

  it("sends the token to no other origin", async () => {
    const { ports } = await connect({ STACKHAND_AZURE_TOKEN: "test" });
    const other = new FakeAzure({ now: () => 0 });
    const { url } = await other.listen();
    onTestFinished(() => other.close());
    await expect(Session.of(ports).send(SUBSCRIPTION, "GET", `${url}/next`)).rejects.toMatchObject({
      name: "AzureEndpointMismatch",
    });
    expect(other.calls).toEqual([]);
  });
});

describe("with the login of az", () => {
  /** Puts an `az` on the PATH that is signed in as this application. */
  async function loggedInAs(appid: string, settings: Record<string, string | undefined>) {
    const dir = mkdtempSync(join(tmpdir(), "stackhand-az-"));
    const accessToken = `header.${Buffer.from(JSON.stringify({ appid })).toString("base64url")}.signature`;
    const answer = JSON.stringify({ accessToken, expires_on: 4_000_000_000 });
    writeFileSync(join(dir, "az"), `#!/bin/sh\necho '${answer}'\n`, { mode: 0o755 });
    vi.stubEnv("PATH", `${dir}${delimiter}${process.env.PATH}`);
    onTestFinished(() => {
      vi.unstubAllEnvs();
      rmSync(dir, { recursive: true });
    });
    const connection = await connect(settings as Record<string, string>);
    connection.azure.token = accessToken;
    return connection;
  }
  const NO_APP = { AZURE_TENANT_ID: undefined, AZURE_CLIENT_ID: undefined };

  it.each([NO_APP, { AZURE_CLIENT_ID: "RUNNER" }])("signs in with %j", async (settings) => {
    const { read } = await loggedInAs("runner", settings);
    expect(await read()).toBe("shop");
  });

  it.each([
    [{}, "AZURE_CLIENT_ID"],
    [{ ...NO_APP, AZURE_CLIENT_SECRET: "" }, "AZURE_CLIENT_SECRET"],
    [{ ...NO_APP, AZURE_CLIENT_ID: "" }, "AZURE_CLIENT_ID"],
    [{ ...NO_APP, STACKHAND_AZURE_TOKEN: "" }, "STACKHAND_AZURE_TOKEN"],
    [{ ...NO_APP, AZURE_CLIENT_CERTIFICATE_PASSWORD: "x" }, "AZURE_CLIENT_CERTIFICATE_PASSWORD"],
    [{ ...NO_APP, AZURE_CLIENTID: "app" }, "AZURE_CLIENTID"],
    [{ ...NO_APP, STACKHAND_AZURE_TOKN: "x" }, "STACKHAND_AZURE_TOKN"],
  ])("does not fall back on it with %j", async (settings, named) => {
    const { azure, read } = await loggedInAs("runner", settings);
    expect(await read().catch(failureOf)).toMatchObject({
      code: "AzureSignInFailed",
      message: expect.stringContaining(named),
    });
    expect(azure.calls).toEqual([]);
  });
});

describe("in Lambda", () => {
  it("federates with a token from STS", async () => {
    const asked: Json[] = [];
    const { read, form } = await connect(
      {},
      (input) => asked.push(input) && { WebIdentityToken: "right" },
    );
    expect(await read()).toBe("shop");
    expect(asked).toEqual([
      { Audience: ["api://AzureADTokenExchange"], SigningAlgorithm: "RS256" },
    ]);
    expect(form()).toMatchObject({ client_assertion: "right" });
  });

  it("says how to turn federation on", async () => {
    const { read } = await connect({}, () => {
      throw Object.assign(new Error("off"), {
        name: "OutboundWebIdentityFederationDisabledException",
      });
    });
    expect(await read().catch(failureOf)).toMatchObject({
      hint: expect.stringContaining("enable-outbound-web-identity-federation"),
    });
  });

  it("reads the client secret again after a failure", async () => {
    const secrets = ["rotated-away", "right"];
    const { read } = await connect({ STACKHAND_AZURE_SECRET_ID: "azure" }, () => ({
      SecretString: secrets.shift(),
    }));
    await expect(read()).rejects.toMatchObject({ name: "AzureSignInFailed" });
    expect(await read()).toBe("shop");
  });
});
