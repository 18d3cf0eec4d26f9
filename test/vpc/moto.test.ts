import { afterAll, beforeAll, beforeEach, describe, expect, it } from "vitest";
import { startMoto, type Emulator } from "../../testkit/emulated/emulator.ts";
import type { WireResponse } from "../../testkit/fakes/aws/wire.ts";
import type { Fields } from "./networks.ts";
import { app, cliWorld, everywhere, privateTable, publicTable, web, WITH_NAT } from "./setup.ts";

let moto: Emulator;
beforeAll(async () => void (moto = await startMoto()));
afterAll(() => moto.stop());
beforeEach(async () => void (await fetch(`${moto.url}/moto-api/reset`, { method: "POST" })));

async function askMoto(body: string): Promise<WireResponse & { body: string }> {
  const authorization = "AWS4-HMAC-SHA256 Credential=test/20270101/us-east-1/ec2/aws4_request";
  const headers = { authorization, "content-type": "application/x-www-form-urlencoded" };
  const response = await fetch(moto.url, { method: "POST", headers, body });
  return { status: response.status, body: await response.text() };
}

/** The distinct ids with a prefix that moto itself lists. */
async function listed(query: string, prefix: string): Promise<string[]> {
  const { body } = await askMoto(`Version=2016-11-15&Action=${query}`);
  return [...new Set(body.match(new RegExp(`(?<=>)${prefix}-[0-9a-f]+(?=<)`, "g")))];
}

/**
 * The CLI on moto. In front of it, a read's answer is repeated for `lagSeconds`, so that writes
 * show late; and a repeated token gets its first answer, which EC2 promises and moto does not do.
 */
async function motoWorld(lagSeconds = 0) {
  const cli = await cliWorld();
  const { clock, aws } = cli.world;
  const answers = new Map<string, { until: number; reply: WireResponse }>();
  aws.mount("ec2", async ({ body }) => {
    const earlier = answers.get(body);
    if (earlier && earlier.until > clock.now()) return earlier.reply;
    const reply = await clock.during(askMoto(body));
    const life = body.includes("Action=Describe")
      ? lagSeconds * 1000
      : body.includes("ClientToken=")
        ? Infinity
        : 0;
    answers.set(body, { until: clock.now() + life, reply });
    return reply;
  });
  return cli;
}

const FULL: Fields = {
  ...WITH_NAT,
  secondaryCidrs: ["10.1.0.0/16"],
  ipv6: true,
  dnsHostnames: true,
  tags: { team: "shop" },
  subnets: [{ ...web, publicIps: true }, app, { name: "far", cidr: "10.1.0.0/24" }],
  routeTables: [
    { ...publicTable, routes: [everywhere("igw"), { destination: "::/0", target: "igw" }] },
    privateTable,
  ],
};

describe("on moto", () => {
  it("makes a network, leaves it alone, changes it and takes it down", async () => {
    const { apply, sent, command } = await motoWorld();
    const made = await apply(FULL);
    expect(made).toMatchObject({
      outcome: "created",
      vpc: { secondaryCidrs: ["10.1.0.0/16"], ipv6Cidrs: { length: 1 } },
    });
    const inVpc = `&Filter.1.Name=vpc-id&Filter.1.Value.1=${made.id}`;
    expect((await listed(`DescribeSubnets${inVpc}`, "subnet")).toSorted()).toEqual(
      made.outputs.subnetIds.toSorted(),
    );
    expect(await apply(FULL)).toMatchObject({ outcome: "unchanged", outputs: made.outputs });
    expect(sent()).toEqual([]);

    const next: Fields = {
      ...FULL,
      secondaryCidrs: [],
      tags: { team: null },
      subnets: [web, { ...app, az: "us-east-1c" }],
      natGateways: [{ name: "out", subnet: "app" }],
      routeTables: [
        { name: "main", main: true, routes: [everywhere("out")] },
        { name: "public", subnets: ["web", "app"], routes: [everywhere("igw")] },
      ],
    };
    const { planId } = await apply(next);
    expect(await apply(next, "--approve", planId)).toMatchObject({ outcome: "updated" });
    expect(await command("drift", next)).toMatchObject({ drift: "in-sync" });
    expect(await listed(`DescribeRouteTables${inVpc}`, "rtb")).toHaveLength(2);
    expect(await listed("DescribeAddresses", "eipalloc")).toHaveLength(1);

    expect(await command("destroy", next, "--yes")).toMatchObject({ outcome: "deleted" });
    expect(await listed("DescribeVpcs", "vpc")).not.toContain(made.id);
    expect(await listed("DescribeAddresses", "eipalloc")).toEqual([]);
  });

  it("makes no twins when a reply of every kind is lost and reads lag", async () => {
    const count = () =>
      Promise.all(
        Object.entries({
          Vpcs: "vpc",
          InternetGateways: "igw",
          RouteTables: "rtb",
          NatGateways: "nat",
          Addresses: "eipalloc",
        }).map(async ([what, prefix]) => (await listed(`Describe${what}`, prefix)).length),
      );
    const before = await count();
    const { apply, world } = await motoWorld(6);
    const lost = new Set<string>();
    // moto would take a second route or association, which EC2 refuses, so only the creates that
    // EC2 repeats are lost.
    const repeatable =
      /^(Create(Vpc|InternetGateway|RouteTable|NatGateway|Subnet)|AllocateAddress)$/;
    world.aws.intercept = ({ action }) =>
      repeatable.test(action) && !lost.has(action) && lost.add(action) ? "lose-reply" : undefined;
    expect(await apply(WITH_NAT)).toMatchObject({ outcome: "created", changed: true });
    expect(lost.size).toBe(6);
    expect((await count()).map((now, index) => now - before[index]!)).toEqual([1, 1, 3, 1, 1]);
  });
});
