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
import { DEPLOYMENT_TYPE, describeId, field, mayBeNamed, parseId, same } from "./ids.ts";
import { listingOf } from "./listing.ts";
import { isRetained } from "./losses.ts";
import type { Inputs } from "./request.ts";
import type { Written } from "./template-flow.ts";

// A deletion spares what another deployment's record lists. It cannot see what another is only
// about to deploy, as when a deployment is renamed, so that is looked for before the run begins.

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

/** Whether deleting the resource at this id may take one that the template writes. */
function mayTake(id: string, { type, name, group, unread }: Written): boolean {
  if (typeof group === "string" && !same(group, parseId(id).group)) return false;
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

/**
 * The first of these resources that the member may declare, although its record does not list it
 * yet.
 */
async function firstWanted(
  ids: string[],
  member: Member,
  ports: Ports,
): Promise<string | undefined> {
  const arm = await Arm.open({ ...member, ports });
  const record = await arm.deployment();
  const done = record && standingOf(record) === "succeeded" ? record : undefined;
  const exposed = ids.filter((id) => !done || !listedBy(done).some((listed) => same(listed, id)));
  if (exposed.length === 0) return undefined;
  const declared = await declaredFlow(inputsOf(member, record), arm, record);
  if (!declared) {
    const { uri, id } = done?.properties?.templateLink ?? {};
    return same((uri ?? id)?.split("?")[0], member.spec.templateLink?.split("?")[0])
      ? undefined
      : exposed[0];
  }
  const deployed = done && (await deployedFlow(member.source, arm, done));
  const recorded = new Set(deployed?.resources.map(identityOf));
  const coming = declared.resources.filter(
    (resource) => !resource.skipped && !recorded.has(identityOf(resource)),
  );
  return exposed.find((id) => coming.some((resource) => mayTake(id, resource)));
}

/** Why a deployment cannot be deleted yet, given those that stay in its group. */
export async function handoverProblem(
  going: Member,
  staying: Member[],
  ports: Ports,
): Promise<Failure | undefined> {
  try {
    const arm = await Arm.open({ ...going, ports });
    const record = await arm.deployment();
    const listed = record ? (await listingOf(arm, record)).ids : [];
    const ids = listed.filter((id) => !isRetained(going, arm, id));
    for (const other of staying) {
      const id = ids.length > 0 ? await firstWanted(ids, other, ports) : undefined;
      if (id === undefined) continue;
      // The type alone, since a name can be made from a secret.
      const { type } = describeId(id, arm.scopeId);
      const message = `${going.at}: ${going.key} would delete a ${type} that ${other.key} may declare, and has yet to deploy`;
      const hint = `Apply ${other.key} first, with --only. What it then lists is left in place when ${going.key} goes.`;
      return badInput("DeclaredTwice", message, hint).failure;
    }
    return undefined;
  } catch (error) {
    return failureOf(error);
  }
}
