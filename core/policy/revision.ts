import { digest, isMap } from "../basics/digest.ts";
import { isLiteral } from "../secrets/literal-secrets.ts";
import { labelOf, linksIn, replaceLinks, type Link } from "../manifest/references.ts";
import type { Declared, Request } from "../runs/request.ts";

/** Fields that steer a run, or say where something was read from. They are no part of the desired state. */
const NOT_STATE = new Set([
  "dependsOn",
  "allowDestroy",
  "timeoutMinutes",
  "wait",
  "suspend",
  "state",
  "account",
  "region",
  "assumeRole",
  "template",
  "templateBody",
  "parametersFile",
  "stackPolicy",
  "stackPolicyDuringUpdate",
]);

export interface Revisions {
  revision: string;
  /** The same without the values behind `$ssm` and `$secret`. */
  declared: string;
  /** A secret is given as a literal. It is left out of both, since a digest would let it be guessed offline. */
  opaque: boolean;
}

export function revisionsOf({ resource, outputs, pins = {} }: Request): Revisions {
  const { spec, source, sensitive = [] } = resource;
  if (spec.state === "absent") {
    const revision = digest([
      "absent",
      "retainResources" in spec && spec.retainResources,
      "deleteGroup" in spec && spec.deleteGroup,
    ]);
    return { revision, declared: revision, opaque: false };
  }
  const state: Record<string, unknown> = Object.fromEntries(Object.entries(spec).filter(([field]) => !NOT_STATE.has(field)));
  const moving: unknown[] = [];
  const secret = ({ path }: Link): boolean => path[0] === "parameters" && sensitive.includes(String(path[1]));
  let opaque = false;
  const shown = replaceLinks(state, (link) => {
    const pin = pins[labelOf(link)];
    if (link.source === "$output") return outputs[link.name];
    const hidden = secret(link) && pin !== undefined && "value" in pin;
    opaque ||= hidden;
    moving.push(hidden ? null : pin);
    return labelOf(link);
  }) as Record<string, unknown>;
  for (const name of sensitive) {
    const given = isMap(state.parameters) ? state.parameters[name] : undefined;
    // An output is no literal, but it is as guessable as one.
    if (!isLiteral(given) && !linksIn(given).some((link) => link.source === "$output")) continue;
    opaque = true;
    (shown.parameters as Record<string, unknown>)[name] = linksIn(given).map(labelOf);
  }
  // A patch leaves what the same fields in a manifest would undo, so the two are different states.
  const declared = digest(resource.patch ? [shown, source, "patch"] : [shown, source]);
  return { revision: moving.length > 0 ? digest([declared, moving]) : declared, declared, opaque };
}

/** Names the fields outside the revision that can make another try at it end differently. */
export function steeringOf({ spec }: Declared): string {
  return digest([spec.timeoutMinutes, spec.allowDestroy, spec.dependsOn, "assumeRole" in spec && spec.assumeRole], 8);
}
