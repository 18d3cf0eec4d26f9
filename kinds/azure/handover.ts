import type { DeploymentExtended } from "@azure/arm-resources";
import { canonical } from "../../core/basics/digest.ts";
import { badInput, failureOf, type Failure } from "../../core/basics/errors.ts";
import { referencesIn } from "../../core/manifest/references.ts";
import { UNKNOWN } from "../../core/ports/kind-context.ts";
import type { Located } from "../../core/ports/kind.ts";
import type { Ports } from "../../core/ports/ports.ts";
import { Arm } from "./arm.ts";
import type { AzureTypes } from "./context.ts";
import { declaredFlow, deployedFlow } from "./deployment-flow.ts";
import { echoesOf, listedBy, standingOf } from "./deployment.ts";
import {
  DEPLOYMENT_TYPE,
  describeId,
  field,
  isWithin,
  mayBeNamed,
  parseId,
  same,
  scopeOf,
} from "./ids.ts";
import { leftoversOf } from "./leftovers.ts";
import { listingOf } from "./listing.ts";
import { reasonToSpare } from "./losses.ts";
import type { Inputs } from "./request.ts";
import type { Written } from "./template-flow.ts";
import { hasMovingLinks } from "./template.ts";
import { groupIdOf } from "./unexpanded.ts";

// A deletion spares what another deployment's record lists. It cannot see what another is only
// about to deploy, as when a deployment is renamed or a resource moves between stacks, so
// that is looked for before the run begins.

type Member = Located<AzureTypes>;

/** References are not resolved yet, so each is taken to have the value that it had last time. */
function inputsOf({ spec, source, at }: Member, record: DeploymentExtended | undefined): Inputs {
  const entries = Object.entries(spec.parameters ?? {}).map(([name, value]) => {
    return [
      name,
      referencesIn(value).length > 0 ? (field(echoesOf(record), name)?.value ?? UNKNOWN) : value,
    ];
  });
  const resolved = { ...spec, parameters: Object.fromEntries(entries) } as Inputs["spec"];
  return { spec: resolved, source, at, origins: {}, revision: "", patch: false, marks: [] };
}

function identityOf({ type, name, group, body }: Written): string {
  return canonical([
    type,
    name,
    group,
    field(body, "copy"),
    field(body, "condition"),
  ]).toLowerCase();
}

/** Whether deleting the resource at this id may take one that a template for this scope writes. */
function mayTake(id: string, written: Written, scopeId: string): boolean {
  const { type, name, unread } = written;
  const place = groupIdOf(written, scopeId);
  if (place && !isWithin(id, place)) return false;
  if (place && isWithin(place, id)) return true;
  if (same(type, DEPLOYMENT_TYPE)) return unread !== undefined;
  const depth = parseId(id).type.split("/").length;
  const ancestor = (text: string, length: number): string =>
    text.split("/").slice(0, length).join("/");
  return mayBeNamed(
    id,
    ancestor(type, depth),
    typeof name === "string" ? ancestor(name, depth - 1) : name,
  );
}

function mayBe(id: string, written: Written, scopeId: string): boolean {
  return mayBeNamed(id, written.type, written.name) && mayTake(id, written, scopeId);
}

/**
 * The first of these resources that the member may declare, although its record does not list it
 * yet.
 */
async function firstWanted(
  ids: string[],
  member: Member,
  ports: Ports,
  byNameOnly: boolean,
): Promise<string | undefined> {
  const arm = await Arm.open({ ...member, ports });
  const record = await arm.deployment();
  const done = record && standingOf(record) === "succeeded" ? record : undefined;
  const exposed = ids.filter((id) => !done || !listedBy(done).some((listed) => same(listed, id)));
  if (exposed.length === 0) return undefined;
  const declared = await declaredFlow(inputsOf(member, record), arm, record);
  if (!declared) {
    const { uri, id } = done?.properties?.templateLink ?? {};
    return byNameOnly || same((uri ?? id)?.split("?")[0], member.spec.templateLink?.split("?")[0])
      ? undefined
      : exposed.find((other) => isWithin(other, arm.scopeId));
  }
  const deployed = done && (await deployedFlow(member.source, arm, done));
  const recorded = new Set(deployed?.resources.map(identityOf));
  const coming = declared.resources.filter(
    (resource) => !resource.skipped && !recorded.has(identityOf(resource)),
  );
  const mayWant = (id: string, resource: Written): boolean =>
    byNameOnly
      ? typeof resource.name === "string" && mayBe(id, resource, arm.scopeId)
      : mayTake(id, resource, arm.scopeId);
  return exposed.find((id) => coming.some((resource) => mayWant(id, resource)));
}

interface Leaving {
  ids: string[];
  /** A link hides what leaves, so these are all that could. */
  isGuess: boolean;
}

/** What the member's removal, or its stack's next update, may delete. */
async function leavingFrom(member: Member, arm: Arm): Promise<Leaving> {
  const record = await arm.deployment();
  if (!record) return { ids: [], isGuess: false };
  const { ids: listed } = await listingOf(arm, record);
  const leftovers = await leftoversOf({}, arm, record);
  if (member.spec.state === "absent") return { ids: [...listed, ...leftovers], isGuess: false };
  const declared = await declaredFlow(inputsOf(member, record), arm, record);
  const deployed = declared && (await deployedFlow(member.source, arm, record));
  if (!deployed || hasMovingLinks(member.source.template!))
    return { ids: [...listed, ...leftovers], isGuess: true };
  const kept = new Set(declared.resources.map(identityOf));
  const dropped = deployed.resources.filter(
    (resource) => !resource.skipped && !kept.has(identityOf(resource)),
  );
  const named = declared.resources.filter(
    ({ name, skipped }) => !skipped && typeof name === "string",
  );
  const stays = (id: string): boolean =>
    named.some(
      (resource) =>
        mayBeNamed(id, resource.type, resource.name) &&
        same(groupIdOf(resource, arm.scopeId), scopeOf(id)),
    );
  const mayLeave = (id: string): boolean =>
    dropped.some((resource) => resource.unread ?? mayBe(id, resource, arm.scopeId));
  return {
    ids: [...listed.filter(mayLeave), ...leftovers].filter((id) => !stays(id)),
    isGuess: false,
  };
}

/** Why a deployment cannot be deleted yet, or a stack be updated, given the others that stay. */
export async function handoverProblem(
  going: Member,
  staying: Member[],
  ports: Ports,
): Promise<Failure | undefined> {
  try {
    const arm = await Arm.open({ ...going, ports });
    const leaving = await leavingFrom(going, arm);
    const ids = leaving.ids.filter((id) => !reasonToSpare(going, arm, id));
    for (const other of staying) {
      const id = ids.length > 0 ? await firstWanted(ids, other, ports, leaving.isGuess) : undefined;
      if (id === undefined) continue;
      // The type alone, since a name can be made from a secret.
      const { type } = describeId(id, arm.scopeId);
      const message = `${going.at}: ${going.key} would delete a ${type} that ${other.key} may declare, and has yet to deploy`;
      const hint = `Apply ${other.key} first, with --only. What it then lists is left in place. Or name the resource in the retainResources of ${going.key}.`;
      return badInput("DeclaredTwice", message, hint).failure;
    }
    return undefined;
  } catch (error) {
    return failureOf(error);
  }
}
