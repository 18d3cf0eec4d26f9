import pLimit from "p-limit";
import { badInput } from "../../core/basics/errors.ts";
import type { Finding, Located } from "../../core/ports/kind.ts";
import type { Ports } from "../../core/ports/ports.ts";
import { CONCURRENCY } from "./arm.ts";
import type { AzureTypes } from "./context.ts";
import { distinctTags } from "./group-tags.ts";
import { handoverProblem } from "./handover.ts";
import { field } from "./ids.ts";

type Member = Located<AzureTypes>;

function findingFor({ key, at, spec }: Member, neighbours: Member[]): Finding<never> {
  const absent = spec.state === "absent";
  const victim = neighbours.find((other) => other.spec.state !== "absent");
  if (victim) {
    const setting = absent ? "deleteGroup" : "mode: complete";
    const message = `${at}: ${key} has ${setting}, which would delete what ${victim.key} deploys into ${spec.resourceGroup}`;
    return {
      problem: badInput(
        "SharedGroup",
        message,
        `Remove ${setting}, or give one of them a group of its own.`,
      ).failure,
    };
  }
  // A group takes the other deployments' records with it, so it goes after them.
  return absent
    ? { after: neighbours.filter((other) => !other.spec.deleteGroup).map((other) => other.key) }
    : {};
}

/** A reference may turn out to agree, so only values that are written out are compared. */
function writtenTags({ spec }: Member): Record<string, unknown> {
  const tags = spec.state === "absent" ? [] : Object.entries(distinctTags(spec.tags));
  return Object.fromEntries(
    tags.filter(([, value]) => value === null || typeof value === "string"),
  );
}

/** Each would put its own value back on every run. */
function tagClash(member: Member, neighbours: Member[]): Finding<never> {
  for (const [name, value] of Object.entries(writtenTags(member))) {
    const rival = neighbours.find(
      (other) => ![undefined, value].includes(field(writtenTags(other), name)),
    );
    if (!rival) continue;
    const message = `${member.at}: ${member.key} and ${rival.key} give ${member.spec.resourceGroup} different values for the tag ${name}`;
    return {
      problem: badInput(
        "SharedGroup",
        message,
        "`tags` go on the group. Give the tag once, or put it in the templates.",
      ).failure,
    };
  }
  return {};
}

/**
 * Checks the resources that share a group against each other. What-if cannot show the loss of what
 * is not deployed yet.
 */
export async function checkGroups(
  members: Member[],
  ports: Ports,
): Promise<Map<string, Finding<never>>> {
  const neighboursOf = ({ key, place }: Member): Member[] =>
    members.filter((other) => other.key !== key && other.place.scope === place.scope);
  const sweeps = ({ spec }: Member): boolean | undefined =>
    spec.state === "absent"
      ? spec.deleteGroup && spec.resourceGroup !== undefined
      : spec.mode === "complete";
  const check = async (member: Member): Promise<Finding<never>> => {
    const neighbours = neighboursOf(member);
    if (sweeps(member)) return findingFor(member, neighbours);
    const clash = tagClash(member, neighbours);
    const mayDelete = member.spec.state === "absent" || member.spec.mode === "stack";
    if (clash.problem || !mayDelete) return clash;
    // A template can reach into another group, so any deployment may be the one to take over.
    const staying = members.filter((other) => other !== member && other.spec.state !== "absent");
    return staying.length > 0 ? { problem: await handoverProblem(member, staying, ports) } : {};
  };
  return new Map(
    await pLimit(CONCURRENCY).map(
      members,
      async (member) => [member.key, await check(member)] as const,
    ),
  );
}
