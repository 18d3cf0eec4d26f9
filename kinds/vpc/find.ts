import type { EC2Client } from "@aws-sdk/client-ec2";
import { refusal } from "../../core/basics/errors.ts";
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

/** Where VPCs are looked for. An answer may hold more than was asked for. */
export interface Directory {
  withId(id: string): Promise<Vpc[]>;
  withTag(key: string, value: string): Promise<Vpc[]>;
}

const GIVE_ID = "Give the right one as id, or delete the other.";

/**
 * Finds the VPC by the manifest's id, our tag, its name and CIDR together, or last by the id that
 * it is known to have had.
 */
export async function findVpc(
  client: EC2Client,
  desired: Desired,
  knownId: string | undefined,
): Promise<Found> {
  const directory: Directory = {
    withId: (id) => readVpcs(client, where("vpc-id", id)),
    // Filters know wildcards and escapes. Asking for too much and comparing afterwards is exact
    // whatever the name holds.
    withTag: (key, value) => readVpcs(client, where(`tag:${key}`, value.replaceAll("\\", "*"))),
  };
  const found = await search(directory, desired, knownId);
  const { vpc } = found;
  if (!vpc) return found;
  const stack = owningStack(vpc);
  if (stack) throw ownedByStack(vpc.id, stack);
  if (desired.cidr && desired.cidr !== vpc.cidr) {
    const hint = "Put the new range in secondaryCidrs, or declare a new VPC under another name.";
    misfit(
      { desired },
      `${vpc.id} has the CIDR ${vpc.cidr}, which EC2 cannot change to ${desired.cidr}`,
      hint,
    );
  }
  return found;
}

export async function search(
  directory: Directory,
  desired: Desired,
  knownId: string | undefined,
): Promise<Found> {
  const { id, name, cidr, absent, at } = desired;
  const byId = async (wanted: string): Promise<Vpc | undefined> =>
    (await directory.withId(wanted)).find((vpc) => vpc.id === wanted);
  const byTag = async (key: string): Promise<Vpc[]> =>
    (await directory.withTag(key, name)).filter((vpc) => vpc.tags[key] === name);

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
  if (!cidr && named.length > 0)
    throw ambiguous(`The name ${name} alone`, named, "Give its cidr or its id as well.");
  return { namesakes: named };
}
