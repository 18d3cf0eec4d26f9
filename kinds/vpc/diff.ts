import type { Change } from "../../core/results/results.ts";
import type { Desired } from "./desired.ts";
import { buildNats, diffGateway, removeUnlistedNats } from "./diff-gateways.ts";
import { buildSubnets, removeSubnets } from "./diff-subnets.ts";
import { diffTables, ensureTables } from "./diff-tables.ts";
import { diffBlocks, diffIpv6, diffVpc } from "./diff-vpc.ts";
import { ownedByStack, type Draft } from "./draft.ts";
import { match } from "./match.ts";
import { owningStack, type Network } from "./network.ts";
import { removeNetwork } from "./removals.ts";
import type { Past } from "./tags.ts";
import { Worklist, type Task } from "./tasks.ts";

export interface Difference {
  tasks: Task[];
  changes: Change[];
  warnings: string[];
  marks: string[];
}

/**
 * The work that leads from the network to the desired one. Throws if there is no way, so nothing is
 * left half done.
 */
export function diff(desired: Desired, network: Network | undefined, past: Past): Difference {
  const work = new Worklist();
  if (!desired.absent) converge(work, desired, network, past);
  else if (network) removeNetwork(work, network);
  if (network) assertStacksUntouched(work.tasks, network);
  return work;
}

function converge(
  work: Worklist,
  desired: Desired,
  network: Network | undefined,
  past: Past,
): void {
  const matches = match(desired, network);
  const draft: Draft = {
    desired,
    network,
    past,
    work,
    matches,
    vpcId: diffVpc(work, desired, network, past),
  };
  const natsGone = removeUnlistedNats(draft);
  const tables = ensureTables(draft);
  const subnetsGone = removeSubnets(draft, natsGone, tables);
  const blocks = diffBlocks(draft, subnetsGone);
  const ipv6 = diffIpv6(draft, subnetsGone);
  const findMember = buildSubnets(draft, blocks, subnetsGone);
  const gateway = diffGateway(draft, natsGone);
  const nats = buildNats(draft, findMember, gateway, natsGone);
  diffTables(
    draft,
    tables,
    findMember,
    { gateway, nats, natsGone, ipv6, blocks: [...blocks.keys()] },
    subnetsGone,
  );
}

/** The parts of a network that stacks own, with the name of each one's stack. */
function stackParts({ gateway, subnets, tables, nats }: Network): Map<string, string> {
  const parts = [
    ...(gateway ? [gateway] : []),
    ...subnets,
    ...tables,
    ...nats.filter(({ state }) => state !== "deleted"),
  ];
  return new Map(
    parts.flatMap((part) => (owningStack(part) ? [[part.id, owningStack(part)!]] : [])),
  );
}

function assertStacksUntouched(tasks: Task[], network: Network): void {
  const owned = stackParts(network);
  for (const { action, subject, input } of tasks) {
    const table = (input as { RouteTableId?: unknown } | undefined)?.RouteTableId;
    const id = [subject.id, table].find(
      (candidate): candidate is string => typeof candidate === "string" && owned.has(candidate),
    );
    if (action && id) throw ownedByStack(id, owned.get(id)!);
  }
}
