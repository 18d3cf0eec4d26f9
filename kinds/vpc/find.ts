import type { EC2Client } from "@aws-sdk/client-ec2";
import { badInput, refusal } from "../../core/errors.ts";
import type { Finding, Surveyed } from "../../core/kind.ts";
import type { Spec } from "../../core/manifest/schema.ts";
import type { VpcSpec } from "../../core/manifest/vpc.ts";
import type { Desired } from "./desired.ts";
import { misfit, ownedByStack } from "./draft.ts";
import { ambiguous } from "./match.ts";
import { NAME_TAG, owningStack, type Vpc } from "./network.ts";
import { readVpcs, where } from "./observe.ts";

export interface Found {
  vpc?: Vpc;
  /** VPCs of the same name that are not the one, because their CIDR differs. */
  namesakes: Vpc[];
}

const GIVE_ID = "Give the right one as id, or delete the other.";

/** A lock goes by name, so two names for one VPC would write to it at once, and undo each other on every run. */
export function checkAdoptions(members: Surveyed<Spec<VpcSpec>, null>[]): Map<string, Finding<never>> {
  const findings = new Map<string, Finding<never>>();
  for (const { key, at, spec } of members) {
    const rival = spec.id && members.find((other) => other.key !== key && other.spec.id === spec.id);
    if (!rival) continue;
    const { failure } = badInput(
      "DeclaredTwice",
      `${at}: ${key} and ${rival.key} both adopt ${spec.id}`,
      "Keep one declaration.",
    );
    findings.set(key, { problem: failure });
  }
  return findings;
}

/** Finds the VPC by the manifest's id, our tag, its name and CIDR together, or last by the id that it is known to have had. */
export async function findVpc(client: EC2Client, desired: Desired, knownId: string | undefined): Promise<Found> {
  const found = await search(client, desired, knownId);
  const { vpc } = found;
  if (!vpc) return found;
  const stack = owningStack(vpc);
  if (stack) throw ownedByStack(vpc.id, stack);
  if (desired.cidr && desired.cidr !== vpc.cidr) {
    const hint = "Put the new range in secondaryCidrs, or declare a new VPC under another name.";
    misfit({ desired }, `${vpc.id} has the CIDR ${vpc.cidr}, which EC2 cannot change to ${desired.cidr}`, hint);
  }
  return found;
}

async function search(client: EC2Client, { id, name, cidr, absent, at }: Desired, knownId: string | undefined): Promise<Found> {
  const byId = async (wanted: string): Promise<Vpc | undefined> =>
    (await readVpcs(client, where("vpc-id", wanted))).find((vpc) => vpc.id === wanted);
  // Filters know wildcards and escapes. Asking for too much and comparing here is exact whatever the name holds.
  const byTag = async (key: string): Promise<Vpc[]> =>
    (await readVpcs(client, where(`tag:${key}`, name.replaceAll("\\", "*")))).filter((vpc) => vpc.tags[key] === name);

  if (id) {
    const vpc = await byId(id);
    if (vpc || absent) return { vpc, namesakes: [] };
    throw refusal(
      "VpcNotFound",
      `${at()}: there is no VPC ${id}.`,
      "Check the id, the region and the account. Without id, a VPC is made.",
    );
  }
  const ours = await byTag(NAME_TAG);
  if (ours.length > 1) throw ambiguous(`The VPC ${name}`, ours, GIVE_ID);
  if (ours[0]) return { vpc: ours[0], namesakes: [] };

  // One that bears our tag with another name is another resource's.
  const named = (await byTag("Name")).filter((vpc) => !(NAME_TAG in vpc.tags));
  const fitting = named.filter((vpc) => vpc.cidr === cidr);
  if (fitting.length > 1) throw ambiguous(`The VPC ${name} with ${cidr}`, fitting, GIVE_ID);
  const vpc = fitting[0] ?? (knownId ? await byId(knownId) : undefined);
  if (vpc) return { vpc, namesakes: [] };
  if (!cidr && named.length > 0) throw ambiguous(`The name ${name} alone`, named, "Give its cidr or its id as well.");
  return { namesakes: named };
}
