import type { DeploymentExtended } from "@azure/arm-resources";
import { isMap } from "../../core/basics/digest.ts";
import { markOf } from "../../core/policy/ownership.ts";
import { wordsIn } from "../../core/secrets/reasons.ts";
import type { Arm } from "./arm.ts";
import type { AzureReading } from "./context.ts";
import { declaredFlow, deployedFlow } from "./deployment-flow.ts";
import { echoesOf, marksIn, marksToTags, TAG } from "./deployment.ts";
import { DEPLOYMENT_TYPE, field, same } from "./ids.ts";
import type { Flow } from "./template-flow.ts";
import { isSecureType } from "./template.ts";
import { isSecret, secretsIn, Unknown } from "./unknown.ts";

/** With the record's other tags, this many stay within Azure's 50. */
const MAX_REMEMBERED = 24 * 32;

/**
 * A place is a property of a type of resource. Its mark says nothing of the secret that stood
 * there.
 */
function placeMark(type: string, path: string): string {
  return markOf("secret", type.toLowerCase(), path);
}

/**
 * Stands for every property of every type, where a template that was given a secret could not be
 * read.
 */
const ANYWHERE = placeMark("", "");
const ANY_PROPERTY = "*";

function placesIn({ resources }: Flow): string[] {
  return resources.flatMap(({ type, name, body, unread, skipped }) => {
    const paths = [
      ...(same(type, DEPLOYMENT_TYPE) ? [] : secretsIn(body)),
      ...(isSecret(name) ? ["name"] : []),
    ];
    const places =
      paths.length > 0 ? [ANY_PROPERTY, ...paths].map((path) => placeMark(type, path)) : [];
    return unread?.takesSecret && !skipped ? [ANYWHERE, ...places] : places;
  });
}

export function hadSecureParameters(record: DeploymentExtended): boolean {
  return Object.values(echoesOf(record)).some(
    ({ type, reference }) => isSecureType(type) || reference !== undefined,
  );
}

/** The places that this record, and those of ours before it, put secrets in. */
function pastPlaces(record: DeploymentExtended | undefined, deployed: Flow | undefined): string[] {
  if (!record) return [];
  const latest = deployed ? placesIn(deployed) : hadSecureParameters(record) ? [ANYWHERE] : [];
  return [...new Set([...marksIn(record, TAG.secrets), ...latest])];
}

/**
 * A resource keeps a secret after the template has stopped setting it, so each record hands these
 * places on to the next.
 */
export async function secretPlaceTags(
  { source }: AzureReading,
  arm: Arm,
  last: DeploymentExtended | undefined,
): Promise<Record<string, string>> {
  const places = pastPlaces(last, last && (await deployedFlow(source, arm, last)));
  return marksToTags(
    TAG.secrets,
    places.length > MAX_REMEMBERED ? [ANYWHERE, ...places].slice(0, MAX_REMEMBERED) : places,
  );
}

function literalsIn(value: unknown): string[] {
  if (value instanceof Unknown) return [];
  if (Array.isArray(value)) return value.flatMap(literalsIn);
  if (isMap(value))
    return Object.entries(value).flatMap(([key, item]) => [key, ...literalsIn(item)]);
  return typeof value === "string" || typeof value === "number" ? [String(value)] : [];
}

/** Knows which properties hold or once held a secret, and which texts are surely not secret. */
export class Secrecy {
  /** The words that the templates and their plain parameters hold. */
  readonly publicWords: ReadonlySet<string>;
  readonly #publicValues: ReadonlySet<string>;
  readonly #places: ReadonlySet<string>;
  readonly #flows: Flow[];

  /** `isCurrent` says that the record is known to be the manifest's own. */
  static async of(
    context: AzureReading,
    arm: Arm,
    record: DeploymentExtended | undefined,
    isCurrent: boolean,
  ): Promise<Secrecy> {
    const { source, spec } = context;
    const deployed = record && (await deployedFlow(source, arm, record, isCurrent));
    const declared = isCurrent ? undefined : await declaredFlow(context, arm, record);
    const given = source.sensitive.length + source.vaulted.length > 0;
    // What is behind a link is not seen until it has been deployed.
    const unseen =
      !isCurrent &&
      !declared &&
      !deployed &&
      spec.state !== "absent" &&
      (given || spec.parametersLink !== undefined);
    const places = [
      ...pastPlaces(record, deployed),
      ...(declared ? placesIn(declared) : []),
      ...(unseen ? [ANYWHERE] : []),
    ];
    const flows = [deployed, declared].filter((flow) => flow !== undefined);
    return new Secrecy(places, flows, [spec.name, spec.resourceGroup ?? ""]);
  }

  private constructor(places: string[], flows: Flow[], names: string[]) {
    const written = flows.map(({ parameters, resources }) => [
      parameters,
      resources.map(({ type, body }) => [type, body]),
    ]);
    const literals = [...names, ...literalsIn(written)];
    this.publicWords = wordsIn([...literals, ...literals.flatMap((text) => text.split("/"))]);
    this.#publicValues = new Set(literals);
    this.#places = new Set(places);
    this.#flows = flows;
  }

  isPublic(value: unknown): boolean {
    if (typeof value === "string" || typeof value === "number")
      return this.#publicValues.has(String(value));
    return typeof value === "boolean" || value === null || value === undefined;
  }

  /** Whether a secret may stand at this path, or be all of something around it. */
  isSecretPlace(type: string, path: string): boolean {
    const keys = path
      .replace(/\[\d+\]/g, "")
      .toLowerCase()
      .split(".");
    return (
      this.#places.has(ANYWHERE) ||
      keys.some((_, end) => this.#places.has(placeMark(type, keys.slice(0, end + 1).join("."))))
    );
  }

  hasSecretName(type: string): boolean {
    return this.#places.has(placeMark(type, "name"));
  }

  /** A deployment takes a secret if anything in it does. */
  takesSecret(type: string): boolean {
    if (!same(type, DEPLOYMENT_TYPE))
      return this.#places.has(ANYWHERE) || this.#places.has(placeMark(type, ANY_PROPERTY));
    return this.#places.size > 0 || this.#flows.some(({ parameters }) => isSecret(parameters));
  }

  isSecretParameter(name: string): boolean {
    return this.#flows.some(({ parameters }) => isSecret(field(parameters, name)));
  }
}
