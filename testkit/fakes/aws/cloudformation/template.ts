import { isAlias, isMap, isScalar, isSeq, parseDocument } from "yaml";
import { constraint, exclusive, invalid } from "./errors.ts";
import type { Surroundings } from "./surroundings.ts";

export const NESTED_STACK = "AWS::CloudFormation::Stack";

const NEWER_REGION = /^(af|il|me|mx|us-gov|ap-east|eu-south)-|^(eu-central|ap-south)-2$/;

export interface ParameterDeclaration {
  Type?: string;
  Default?: unknown;
  NoEcho?: unknown;
  Description?: string;
  AllowedValues?: unknown[];
  AllowedPattern?: string;
  ConstraintDescription?: string;
  MinLength?: number;
  MaxLength?: number;
  MinValue?: number;
  MaxValue?: number;
}

export interface ResourceDeclaration {
  Type: string;
  Condition?: string;
  DependsOn?: string | string[];
  Properties?: Record<string, unknown>;
  Metadata?: Record<string, unknown>;
  DeletionPolicy?: unknown;
  UpdateReplacePolicy?: unknown;
}

export interface Template {
  Description?: string;
  Metadata?: unknown;
  Transform?: unknown;
  Parameters?: Record<string, ParameterDeclaration>;
  Mappings?: Record<string, Record<string, Record<string, unknown>>>;
  Conditions?: Record<string, unknown>;
  Resources: Record<string, ResourceDeclaration>;
  Outputs?: Record<
    string,
    { Value: unknown; Description?: string; Condition?: string; Export?: { Name: unknown } }
  >;
}

export function isRecord(value: unknown): value is Record<string, unknown> {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

export function isList({ Type = "" }: ParameterDeclaration): boolean {
  return /List<|CommaDelimitedList/.test(Type);
}

export function readUrl(world: Surroundings, url: string, field = "TemplateURL"): string {
  const parsed = URL.canParse(url) ? new URL(url) : undefined;
  if (parsed?.protocol === "s3:")
    throw invalid(`S3 error: Domain name specified in ${parsed.host} is not a valid S3 domain`);
  const host = /^(?:(.+)\.)?s3(?:[.-](?!website)([a-z0-9-]+))?\.amazonaws\.com$/.exec(
    parsed?.host ?? "",
  );
  if (!parsed || !host) throw invalid(`${field} must be a supported URL.`);
  const path = parsed.pathname.slice(1).split("/").map(decodeURIComponent);
  const name = host[1] ?? path.shift()!;
  const bucket = world.s3.buckets.get(name);
  if (!bucket) throw invalid("S3 error: The specified bucket does not exist");
  // The endpoint without a region serves only virtual hosts, and only in the older regions.
  const isServed = host[2]
    ? host[2] === bucket.region
    : bucket.region === "us-east-1" || (host[1] && !NEWER_REGION.test(bucket.region ?? ""));
  if (bucket.region && !isServed) {
    throw invalid(
      "S3 error: The bucket you are attempting to access must be addressed using the specified endpoint.",
    );
  }
  const text = world.s3.get(
    name,
    path.join("/"),
    parsed.searchParams.get("versionId") ?? undefined,
  );
  if (text === undefined) throw invalid("S3 error: The specified key does not exist.");
  return text;
}

export function readTemplate(
  world: Surroundings,
  input: { TemplateBody?: string; TemplateURL?: string },
): string {
  exclusive(input, "TemplateBody", "TemplateURL");
  const { TemplateBody, TemplateURL } = input;
  if (TemplateBody !== undefined) {
    if (Buffer.byteLength(TemplateBody) <= 51_200) return TemplateBody;
    throw constraint("templateBody", TemplateBody, "have length less than or equal to 51200");
  }
  if (TemplateURL === undefined)
    throw invalid("Either Template URL or Template Body must be specified.");
  const body = readUrl(world, TemplateURL);
  if (Buffer.byteLength(body) > 1_000_000)
    throw invalid("Template may not exceed 1000000 bytes in size.");
  return body;
}

/** Parsing YAML would otherwise dominate tests that make thousands of stacks from one template. */
const documents = new Map<string, unknown>();

function parse(body: string): unknown {
  if (!documents.has(body)) {
    if (documents.size >= 200) documents.clear();
    documents.set(body, parseText(body));
  }
  return documents.get(body);
}

function parseText(body: string): unknown {
  if (body.trimStart().startsWith("{")) {
    try {
      return JSON.parse(body);
    } catch {
      throw invalid("Template format error: JSON not well-formed.");
    }
  }
  const document = parseDocument(body, { uniqueKeys: false });
  const at = document.errors[0]?.linePos?.[0];
  if (document.errors[0])
    throw invalid(
      `Template format error: YAML not well-formed. (line ${at?.line}, column ${at?.col})`,
    );
  return longForm(document.contents);
}

function longForm(node: unknown): unknown {
  if (isAlias(node))
    throw invalid("Template error: YAML aliases are not allowed in CloudFormation templates");
  let value: unknown;
  if (isMap(node))
    value = Object.fromEntries(node.items.map((pair) => [String(pair.key), longForm(pair.value)]));
  else if (isSeq(node)) value = node.items.map(longForm);
  else if (isScalar(node)) value = node.value;
  else return null;
  const tag = /^!(\w+)$/.exec(node.tag ?? "")?.[1];
  if (!tag) return value;
  return { [tag === "Ref" || tag === "Condition" ? tag : `Fn::${tag}`]: value };
}

/** Parses and checks a template, and runs its transforms. */
export function processTemplate(
  world: Surroundings,
  body: string,
): { template: Template; transforms: string[] } {
  const document = parse(body);
  if (!isRecord(document)) throw invalid("Template format error: unsupported structure.");
  const { Transform, ...rest } = document;
  const transforms = [Transform ?? []]
    .flat()
    .map((entry) => String(isRecord(entry) ? entry.Name : entry));
  const template = expand(world, rest, transforms) as Template;
  check(template);
  if (transforms.length > 0 && world.settings.transformOutput) {
    const first = Object.values(template.Resources)[0]!;
    first.Properties = { ...first.Properties, TransformOutput: world.settings.transformOutput };
  }
  return { template, transforms: [...new Set(transforms)] };
}

/**
 * Copies the value, with the content of each `AWS::Include` in place. Other macros change nothing.
 */
function expand(world: Surroundings, value: unknown, transforms: string[]): unknown {
  if (Array.isArray(value)) return value.map((item) => expand(world, item, transforms));
  if (!isRecord(value)) return value;
  const { "Fn::Transform": macro, ...rest } = value;
  const copy = Object.fromEntries(
    Object.entries(rest).map(([key, item]) => [key, expand(world, item, transforms)]),
  );
  if (!isRecord(macro)) return copy;
  transforms.push(String(macro.Name));
  const location = isRecord(macro.Parameters) ? macro.Parameters.Location : undefined;
  if (macro.Name !== "AWS::Include" || typeof location !== "string") return copy;
  const included = parse(readUrl(world, location.replace("s3://", "https://s3.amazonaws.com/")));
  return { ...copy, ...(structuredClone(included) as object) };
}

function check(template: Template): void {
  const { Resources, Parameters, Outputs } = template;
  const count = isRecord(Resources) ? Object.keys(Resources).length : 0;
  if (count === 0)
    throw invalid("Template format error: At least one Resources member must be defined.");
  if (count > 500)
    throw invalid(
      `Template format error: Number of resources, ${count}, is greater than maximum allowed, 500`,
    );
  for (const [id, resource] of Object.entries(Resources)) {
    if (typeof resource?.Type === "string") continue;
    throw invalid(
      `Template format error: [/Resources/${id}] Every Resources object must contain a Type member.`,
    );
  }
  for (const declaration of Object.values(Parameters ?? {})) {
    if (!declaration?.Type)
      throw invalid("Template format error: Every Parameters object must contain a Type member.");
  }
  const blocks = {
    Resources: Object.values(Resources).flatMap(namesIn),
    Outputs: references(Outputs),
  };
  for (const [block, names] of Object.entries(blocks)) {
    const unknown = [...new Set(names)].filter(
      (name) => !name.startsWith("AWS::") && !Resources[name] && !Parameters?.[name],
    );
    if (unknown.length === 0) continue;
    throw invalid(
      `Template format error: Unresolved resource dependencies [${unknown.join(", ")}] in the ${block} block of the template`,
    );
  }
  for (const [key, output] of Object.entries(Outputs ?? {})) {
    if (output?.Value === null)
      throw invalid(`[/Outputs/${key}/Value] 'null' values are not allowed in templates`);
    if (!Array.isArray(output) && output?.Value === undefined)
      throw invalid("Template format error: Every Outputs member must contain a Value object");
  }
  creationOrder(template);
}

function namesIn(resource: ResourceDeclaration): string[] {
  return [
    ...[resource.DependsOn ?? []].flat(),
    ...references([resource.Properties, resource.Metadata]),
  ];
}

/** The parameters and resources that a value names. */
export function references(value: unknown): string[] {
  return targets(value).map((target) => target.split(".")[0]!);
}

/** The same, each with its attribute. */
export function targets(value: unknown): string[] {
  if (Array.isArray(value)) return value.flatMap(targets);
  if (!isRecord(value)) return [];
  if (typeof value.Ref === "string") return [value.Ref];
  if (value["Fn::GetAtt"])
    return [
      [value["Fn::GetAtt"]]
        .flat()
        .filter((part) => typeof part === "string")
        .join("."),
    ];
  if (!value["Fn::Sub"]) return targets(Object.values(value));
  const [text, variables = {}] = [value["Fn::Sub"]].flat() as [string, object?];
  const names = [...String(text).matchAll(/\$\{([^!}][^}]*)\}/g)].map((match) => match[1]!);
  return [...names.filter((name) => !(name in variables)), ...targets(Object.values(variables))];
}

export function dependencies(template: Template, logicalId: string): string[] {
  return namesIn(template.Resources[logicalId]!).filter((name) => template.Resources[name]);
}

export function creationOrder(template: Template): string[] {
  const order = new Set<string>();
  const visit = (id: string, path: string[]) => {
    if (order.has(id)) return;
    if (path.includes(id))
      throw invalid(
        `Circular dependency between resources: [${path.slice(path.indexOf(id)).join(", ")}]`,
      );
    for (const other of dependencies(template, id)) visit(other, [...path, id]);
    order.add(id);
  };
  for (const id of Object.keys(template.Resources)) visit(id, []);
  return [...order];
}
