import { badInput } from "../../core/errors.ts";
import type { Finding, Surveyed } from "../../core/kind.ts";
import type { DeploymentSpec, Source } from "./context.ts";

type Member = Surveyed<DeploymentSpec, Source>;

function findingFor({ key, at, spec }: Member, neighbours: Member[]): Finding<never> {
  const absent = spec.state === "absent";
  const victim = neighbours.find((other) => other.spec.state !== "absent");
  if (victim) {
    const field = absent ? "deleteGroup" : "mode: complete";
    const message = `${at}: ${key} has ${field}, which would delete what ${victim.key} deploys into ${spec.resourceGroup}`;
    return { problem: badInput("SharedGroup", message, `Remove ${field}, or give one of them a group of its own.`).failure };
  }
  // A group takes the other deployments' records with it, so it goes after them.
  return absent ? { after: neighbours.filter((other) => !other.spec.deleteGroup).map((other) => other.key) } : {};
}

/** Checks the resources that share a group against each other. What-if cannot show the loss of what is not deployed yet. */
export function checkGroups(members: Member[]): Map<string, Finding<never>> {
  const neighboursOf = ({ key, place }: Member): Member[] =>
    members.filter((other) => other.key !== key && other.place.account === place.account && other.place.region === place.region);
  const sweeping = members.filter(({ spec }) => (spec.state === "absent" ? spec.deleteGroup : spec.mode === "complete"));
  return new Map(sweeping.map((member) => [member.key, findingFor(member, neighboursOf(member))]));
}
