import { EC2Client } from "@aws-sdk/client-ec2";
import pLimit from "p-limit";
import {
  badInput,
  failureOf,
  refusal,
  StackhandError,
  type Failure,
} from "../../core/basics/errors.ts";
import { identityOf } from "../../core/manifest/resource.ts";
import { revisionsOf } from "../../core/policy/revision.ts";
import type { Finding, Located } from "../../core/ports/kind.ts";
import type { Ports } from "../../core/ports/ports.ts";
import type { ResourceRecord } from "../../core/ports/records.ts";
import { desiredOf } from "./desired.ts";
import { search, type Directory } from "./find.ts";
import type { Vpc } from "./network.ts";
import { readVpcs } from "./observe.ts";
import type { VpcContext, VpcTypes } from "./situation.ts";

type Member = Located<VpcTypes>;
type Applied = ResourceRecord["applied"];

const PARALLEL_READS = 16;

/**
 * Refuses two declarations that lead to one VPC. A lock goes by name, so they would write to it at
 * once and undo each other on every run, and one that is absent would delete it from under the
 * other.
 */
export async function checkDeclaredOnce(
  members: Member[],
  ports: Ports,
): Promise<Map<string, Finding<never>>> {
  const scopes = new Set(members.map(({ place }) => place.scope));
  const regions = [...scopes].map((scope) => members.filter(({ place }) => place.scope === scope));
  const problems = await Promise.all(
    regions.filter(({ length }) => length > 1).map((region) => problemsIn(region, ports)),
  );
  return new Map(problems.flat().map(([key, problem]) => [key, { problem }]));
}

/**
 * A run that removes many networks reads the ledger once for all that it plans within this time.
 */
const LISTING_LIFE_MS = 5000;
const listings = new WeakMap<
  Ports,
  { at: number; records: Promise<Map<string, ResourceRecord>> }
>();

function recordsOf(ports: Ports): Promise<Map<string, ResourceRecord>> {
  const known = listings.get(ports);
  if (known && ports.clock.now() - known.at < LISTING_LIFE_MS) return known.records;
  const records = ports.ledger.list("resource");
  listings.set(ports, { at: ports.clock.now(), records });
  records.catch(() => listings.delete(ports));
  return records;
}

/**
 * Refuses to take anything from a VPC that the ledger has under another name, whose declaration
 * this run cannot see.
 */
export async function assertNotAnothers(
  { ports, spec, place, at }: VpcContext,
  id: string,
): Promise<void> {
  for (const [identity, { managed, owner }] of await recordsOf(ports)) {
    if (managed !== id || identity === identityOf("vpc", place)) continue;
    const name = identity.split("/").slice(3).join("/");
    if (owner && !owner.suspended) {
      const message = `${at}: ${id} is declared as ${name} by ${owner.source} in the installation's bucket`;
      throw refusal(
        "DeclaredInBucket",
        message,
        `Change ${owner.source} instead, or set suspend: true there first.`,
      );
    }
    if (!spec.id) {
      const hint = `If ${name} is no longer declared anywhere, give id: ${id} here.`;
      throw refusal("DeclaredTwice", `${at}: ${id} is also managed as ${name}`, hint);
    }
  }
}

async function problemsIn(
  members: Member[],
  ports: Ports,
): Promise<[key: string, problem: Failure][]> {
  let ids: (string | undefined)[];
  try {
    ids = await vpcIdsOf(members, ports);
  } catch (error) {
    return members.map(({ key }) => [key, failureOf(error)]);
  }
  return members.flatMap(({ key, at }, index) => {
    const id = ids[index];
    const rival = id && members.find((_, other) => other !== index && ids[other] === id);
    if (!rival) return [];
    const hint =
      "Keep one declaration. To rename a VPC, give the new one its id and take the old one out, which deletes nothing.";
    return [
      [
        key,
        badInput("DeclaredTwice", `${at}: ${key} and ${rival.key} both adopt ${id}`, hint).failure,
      ],
    ];
  });
}

/**
 * The VPC that each member leads to, as far as it could be another's. EC2 is asked only if that is
 * in doubt.
 */
async function vpcIdsOf(members: Member[], ports: Ports): Promise<(string | undefined)[]> {
  if (members.every(({ spec }) => spec.id)) return members.map(({ spec }) => spec.id);
  const applied = await pLimit(PARALLEL_READS).map(members, async ({ place }) => {
    return (await ports.ledger.get("resource", identityOf("vpc", place))).value?.applied;
  });
  const known = members.map(({ spec }, index) => spec.id ?? applied[index]?.id);
  // A VPC answers to one name only, so it takes an id for a second declaration to reach it.
  if (known.every((id) => id === undefined)) return known;
  if (members.every((member, index) => isAsApplied(member, applied[index]))) return known;

  const vpcs = await listVpcs(members, ports);
  const directory: Directory = { withId: async () => vpcs, withTag: async () => vpcs };
  const searches = members.map(async ({ spec, at }, index) => {
    const desired = desiredOf(spec, () => at);
    try {
      return (await search(directory, desired, known[index])).vpc?.id;
    } catch (error) {
      // A declaration that matches several VPCs, or names a missing one, touches none. Its own run
      // says why.
      if (error instanceof StackhandError) return spec.id;
      throw error;
    }
  });
  return Promise.all(searches);
}

/**
 * Whether this very declaration was carried out last, and so is known to have led to the ledger's
 * id.
 */
function isAsApplied(resource: Member, applied: Applied): boolean {
  return (
    applied?.id !== undefined &&
    applied.declared === revisionsOf({ resource, outputs: {} }).declared
  );
}

/** Any member's role will do, so that one team's broken role does not stop the others. */
async function listVpcs(members: Member[], { aws }: Ports): Promise<Vpc[]> {
  let failure: unknown;
  for (const assumeRole of new Set(members.map(({ spec }) => spec.assumeRole))) {
    try {
      return await readVpcs(
        aws.client(EC2Client, { region: members[0]!.place.region, assumeRole }),
      );
    } catch (error) {
      failure ??= error;
    }
  }
  throw failure;
}
