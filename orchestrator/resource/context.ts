import { isMap, own } from "../../core/basics/digest.ts";
import { refusal } from "../../core/basics/errors.ts";
import { UNKNOWN, type Context, type Resolved } from "../../core/ports/kind.ts";
import type { Spec } from "../../core/manifest/resource.ts";
import type { Ports } from "../../core/ports/ports.ts";
import type { ResourceRecord } from "../../core/ports/records.ts";
import { redactor } from "../../core/secrets/redact.ts";
import { asText, labelOf, linksIn, pickOutput, replaceLinks, splitOutput, type Link } from "../../core/manifest/references.ts";
import type { Request } from "../../core/runs/request.ts";
import { revisionsOf } from "../../core/policy/revision.ts";
import { kindOf } from "../../kinds/registry.ts";
import { valueOf } from "./references.ts";

export type KindContext = Context<Spec, unknown, unknown, unknown, unknown>;
export type Redact = <T>(value: T) => T;

/** How long what a rollout's survey saw may stand in for a fresh read. */
const SIGHTING_LIFE_MS = 5 * 60_000;

function readOnly(): never {
  throw refusal("ReadOnly", "A step that only reads tried to write", "This is a fault in Stackhand. Please report it.");
}

/** Resolves a request's references into a context that may only read, and a mask for its secrets. What is not pinned is unknown. */
export async function contextOf(
  request: Request,
  record: ResourceRecord,
  ports: Ports,
): Promise<{ context: KindContext; redact: Redact }> {
  const { resource, options, pins = {}, sighting } = request;
  const links = linksIn(resource.spec);
  const values = new Map<string, unknown>();
  const secrets: unknown[] = [];
  const resolving = links.map(async (link) => {
    const pin = pins[labelOf(link)];
    const value =
      link.source === "$output" ? await outputOf(link, request, ports) : pin && (await valueOf(link, pin, request, ports));
    values.set(labelOf(link), value);
    if (pin && "version" in pin) secrets.push(value);
  });
  await Promise.all(resolving);
  const absent = resource.spec.state === "absent";
  const spec = replaceLinks(resource.spec, (link) => {
    const value = values.get(labelOf(link));
    if (value === undefined) return absent ? undefined : UNKNOWN;
    return link.path[0] === "parameters" ? value : asText(value);
  }) as Resolved<Spec>;
  const given = "parameters" in spec && isMap(spec.parameters) ? spec.parameters : {};
  for (const name of resource.sensitive ?? []) if (given[name] !== UNKNOWN) secrets.push(given[name]);
  // Azure takes JSON text as a map or a list, and may then repeat any one part of it.
  if (spec.kind === "azure") secrets.push(...secrets.map(partsOf));
  const origins = Object.fromEntries(
    Object.keys(given).map((name) => [name, resource.fromFile?.includes(name) ? "parametersFile" : "manifest"]),
  );
  for (const link of links) if (link.path[0] === "parameters") origins[String(link.path[1])] = labelOf(link);
  const fresh = sighting && sighting.at > (record.touchedAt ?? 0) && ports.clock.now() - sighting.at < SIGHTING_LIFE_MS;
  const { revision, opaque } = revisionsOf(request);
  const context: KindContext = {
    ports,
    mode: options.mode === "status" ? "plan" : options.mode,
    spec,
    source: resource.source,
    place: request.place,
    at: resource.at,
    revision,
    opaque,
    patch: resource.patch === true,
    marks: record.marks ?? [],
    thorough: !options.quick,
    detailed: options.mode === "plan" || options.approve.length > 0 || (options.trigger !== "direct" && !record.managed),
    unknown: absent ? [] : links.filter((link) => values.get(labelOf(link)) === undefined).map(({ path }) => path.join(".")),
    origins,
    stepId: "read-only",
    memo: undefined,
    woken: false,
    applied: record.applied,
    sighting: fresh ? sighting.value : undefined,
    notes: record.notes,
    remember: readOnly,
    assertWriter: readOnly,
  };
  return { context, redact: redactor(secrets) };
}

/** An output that holds a secret is read from the cloud by each step that needs it, and is never stored. */
async function outputOf({ name }: Link, { resource, outputs, secretOutputs }: Request, ports: Ports): Promise<unknown> {
  const supplier = own(secretOutputs, name);
  if (!supplier) return outputs[name];
  const kind = await kindOf(supplier.resource.spec.kind);
  const value = pickOutput(await kind.reveal?.({ ...supplier.resource, place: supplier.place }, ports), splitOutput(name)[1]);
  if (value !== undefined) return value;
  throw refusal("NotDeployed", `${resource.at}: the output ${name} is no longer there`, `Apply ${supplier.resource.key} first.`);
}

function partsOf(secret: unknown): unknown {
  try {
    return typeof secret === "string" && /^\s*[[{]/.test(secret) ? JSON.parse(secret) : undefined;
  } catch {
    return undefined;
  }
}
