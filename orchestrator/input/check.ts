import { StackhandError } from "../../core/basics/errors.ts";
import { addImpliedEdges, findCycle, findTwins, statedEdges, workOrder } from "../../core/policy/graph.ts";
import type { Declared } from "../../core/runs/request.ts";

/** Checks a manifest's resources against each other, as far as that can be done without asking where they live. */
export function checkTogether(resources: Declared[]): void {
  const places = resources.map(({ spec }) =>
    JSON.stringify(spec.kind === "azure" ? [spec.subscription, spec.resourceGroup] : [spec.region, spec.assumeRole]),
  );
  const identities = resources.map(({ spec }, index) => `${spec.kind} ${places[index]} ${spec.name}`);
  const order = workOrder(addImpliedEdges(statedEdges(resources), resources, places), resources);
  const [twin] = findTwins(resources, identities).values();
  const failure = twin ?? findCycle(order, resources)?.failure;
  if (failure) throw new StackhandError(failure);
}
