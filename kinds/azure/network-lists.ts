import { isMap } from "../../core/basics/digest.ts";
import { field } from "./ids.ts";

/** The parts of a network that a deployment of the network itself can delete. */
export const NETWORK_LISTS = ["subnets", "virtualNetworkPeerings"];

const KEEPS_SUBNETS_FROM = "2023-09-01";

export function namesOf(list: unknown): string[] {
  return (Array.isArray(list) ? list : [list]).flatMap((item) =>
    isMap(item) && typeof item.name === "string" ? [item.name] : [],
  );
}

/** A list that is given is the whole list. Only the older APIs take no subnets to mean none. */
export function replacesList(
  list: string,
  properties: Record<string, unknown>,
  apiVersion: unknown,
): boolean {
  if (field(properties, list) !== undefined) return true;
  const keeps =
    typeof apiVersion === "string" && /^\d/.test(apiVersion) && apiVersion >= KEEPS_SUBNETS_FROM;
  return list === "subnets" && !keeps;
}
