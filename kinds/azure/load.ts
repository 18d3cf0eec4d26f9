import { closest } from "fastest-levenshtein";
import { canonical, isMap, without } from "../../core/basics/digest.ts";
import { badInput, isBadInput } from "../../core/basics/errors.ts";
import { keep } from "../../core/manifest/fields.ts";
import type { Loaded } from "../../core/manifest/resource.ts";
import type { Reader } from "../../core/ports/kind.ts";
import { MASK } from "../../core/secrets/redact.ts";
import type { DeploymentSpec, Source } from "./context.ts";
import { isMarker } from "./group-tags.ts";
import { field, same } from "./ids.ts";
import { inlineLocalLinks } from "./local-links.ts";
import { parseParameterFile, unwrap } from "./parameter-forms.ts";
import { assertWrittenFor, fittedToScope } from "./scope.ts";
import {
  assertSendable,
  declarationsOf,
  isSecureType,
  isUnevaluated,
  parseTemplate,
  plainOutputsOf,
  section,
  type Declaration,
} from "./template.ts";
import { convert, holds } from "./values.ts";

/**
 * A linked template is not seen until Azure fetches it. `checkLinkedSecrets` then refuses what this
 * guess got wrong.
 */
const SECRET_NAME = /(password|passwd|pwd|secret|token|connectionstring|key|keydata)$/i;

interface Entry {
  key: string;
  given: unknown;
  at: string;
  fromFile: boolean;
  wrapped: boolean;
  /** It comes from `defaults`, and applies only if the template declares it. */
  shared?: boolean;
}

function checkFields(spec: DeploymentSpec, reader: Reader): void {
  const own = Object.keys(spec.parameters ?? {}).filter(
    (key) => !reader.isDefault("parameters", key),
  );
  const refuse = (key: string, problem: string, hint: string): Error =>
    badInput("InvalidManifest", `${reader.at(key)}: ${problem}`, hint);
  const templates = (["template", "templateBody", "templateLink"] as const).filter(
    (key) => spec[key] !== undefined,
  );
  if (templates.length > 1)
    throw refuse(
      templates[1]!,
      `${templates.join(" and ")} exclude each other`,
      "Keep one of them.",
    );
  if (templates.length === 0 && spec.state !== "absent") {
    throw refuse("kind", "there is no template", "Give template, templateBody or templateLink.");
  }
  if (spec.parametersLink && (spec.parametersFile || own.length > 0)) {
    throw refuse(
      "parametersLink",
      "Azure takes no other parameters beside parametersLink",
      "Use parametersFile, which can be merged.",
    );
  }
  if (spec.templateLink && !/^(https?:\/\/|\/subscriptions\/)/i.test(spec.templateLink)) {
    throw refuse(
      "templateLink",
      "templateLink must be a URL or a template spec's id",
      "For a path or an S3 URL, use template.",
    );
  }
  if (spec.parametersLink && !/^https?:\/\//i.test(spec.parametersLink)) {
    throw refuse(
      "parametersLink",
      "parametersLink must be a URL",
      "For a path or an S3 URL, use parametersFile.",
    );
  }
  const reserved = Object.keys(spec.tags ?? {}).find(isMarker);
  if (reserved)
    throw refuse("tags", `the tag ${reserved} is reserved`, "Use a name that starts another way.");
  if (!/^(?!\.+$)[\w().-]{1,64}$/.test(spec.name)) {
    const hint =
      "Set `name` to at most 64 letters, digits, hyphens, underscores, dots and round brackets.";
    throw refuse("name", `Azure does not take "${spec.name}" as a deployment's name`, hint);
  }
}

async function readTemplate(spec: DeploymentSpec, reader: Reader): Promise<Source["template"]> {
  const body = spec.templateBody && {
    location: reader.at("templateBody"),
    text: spec.templateBody,
  };
  const file = spec.template ? await reader.read(spec.template) : body;
  if (!file) return undefined;
  const template = parseTemplate(file);
  assertWrittenFor(spec, template, file.location);
  await inlineLocalLinks(template, reader, spec.template ? [file.location] : []);
  assertSendable(template, file.location);
  return template;
}

/** Azure reads parameter names without case, so two spellings of one must agree. */
function withoutTwins(entries: Entry[]): Entry[] {
  return entries.filter((entry) => {
    const first = entries.find(({ key }) => same(key, entry.key))!;
    if (canonical(first.given) === canonical(entry.given)) return first === entry;
    const hint = "Azure reads parameter names without case. Remove one of the two.";
    throw badInput(
      "InvalidParameter",
      `${entry.at}: parameter ${entry.key} is given twice, with different values`,
      hint,
    );
  });
}

async function readFileEntries(location: string, reader: Reader): Promise<Entry[]> {
  const file = await reader.read(location);
  const { entries, wrapped } = parseParameterFile(file);
  return Object.entries(entries).map(([key, given]) => ({
    key,
    given,
    at: file.location,
    fromFile: true,
    wrapped,
  }));
}

/**
 * The nearer source wins: what the resource itself names beats `defaults`, and at either level
 * `parameters` beats the file.
 */
async function readEntries(spec: DeploymentSpec, reader: Reader): Promise<Entry[]> {
  if (spec.parametersLink) return [];
  const listed = Object.entries(spec.parameters ?? {}).map(([key, given]) => {
    return {
      key,
      given,
      at: reader.at("parameters", key),
      fromFile: false,
      wrapped: false,
      shared: reader.isDefault("parameters", key),
    };
  });
  const [own, shared] = [
    listed.filter((entry) => !entry.shared),
    listed.filter((entry) => entry.shared),
  ];
  const filed = spec.parametersFile ? await readFileEntries(spec.parametersFile, reader) : [];
  const sources = reader.isDefault("parametersFile") ? [own, shared, filed] : [own, filed, shared];
  const ranked = sources.flatMap(withoutTwins);
  return ranked.filter((entry) => ranked.find(({ key }) => same(key, entry.key)) === entry);
}

function declarationFor({ key, at }: Entry, declarations: Declaration[]): Declaration {
  const names = declarations.map(({ name }) => name);
  const found = declarations.find(({ name }) => same(name, key));
  if (found) return found;
  const hint =
    names.length > 0
      ? `Did you mean ${closest(key, names)}?`
      : "The template takes no parameters. Remove it.";
  throw badInput("UnknownParameter", `${at}: the template has no parameter ${key}`, hint);
}

function checkEntry(
  { key, at, given, wrapped }: Entry,
  value: unknown,
  vaulted: boolean,
  declaration?: Declaration,
): void {
  const refuse = (problem: string, hint: string): Error =>
    badInput("InvalidParameter", `${at}: parameter ${key} ${problem}`, hint);
  if (keep.safeParse(value).success) return;
  if (holds(value, ["$keep"]))
    throw refuse(
      "can be kept only by { $keep: true } as its whole value",
      "Write that, or give a value.",
    );
  if (vaulted) {
    if (section(value, "keyVault").id && isMap(value) && value.secretName) return;
    throw refuse("has an incomplete Key Vault reference", "Give `keyVault.id` and `secretName`.");
  }
  if (wrapped && isMap(given) && value === given)
    throw refuse("has neither `value` nor `reference`", 'Write { "value": ... }.');
  if (!declaration || value === null || holds(value, ["$output", "$ssm", "$secret", "$env"]))
    return;
  if (typeof value === "number" && declaration.type?.endsWith("string")) {
    throw refuse(
      "takes text, and is given a number",
      "Put it in quotes, so that it arrives as it is written.",
    );
  }
  convert(value, declaration, at);
}

/**
 * Leaves bare values in `parameters`, so that the lifecycle sees each secret and reference for what
 * it is.
 */
function assemble(
  spec: DeploymentSpec,
  template: Source["template"],
  entries: Entry[],
): Loaded<DeploymentSpec, Source> {
  const declarations = template && declarationsOf(template);
  const parameters: Record<string, unknown> = {};
  const source: Source = { template, vaulted: [], sensitive: [], secrets: [] };
  for (const entry of entries.toSorted((a, b) => (a.key < b.key ? -1 : 1))) {
    if (entry.shared && declarations?.every(({ name }) => !same(name, entry.key))) continue;
    const declaration = declarations && declarationFor(entry, declarations);
    const { value: written, vaulted } = unwrap(entry.given, declaration?.type, entry.wrapped);
    const value = keep.safeParse(written).data ?? written;
    checkEntry(entry, value, vaulted, declaration);
    parameters[entry.key] = value;
    const secret = holds(value, ["$secret"]);
    if (secret) source.secrets.push(entry.key);
    if (vaulted) source.vaulted.push(entry.key);
    else if (declaration ? declaration.secure : secret || SECRET_NAME.test(entry.key))
      source.sensitive.push(entry.key);
  }
  const fromFile = entries.filter((entry) => entry.fromFile).map(({ key }) => key);
  const outputNames = template && plainOutputsOf(template);
  const publicTemplate = template && withoutSecureDefaults(template);
  const publicSource =
    canonical(publicTemplate) === canonical(template)
      ? undefined
      : { ...source, template: publicTemplate };
  return {
    spec: without({ ...spec, parameters }, ["template", "templateBody", "parametersFile"]),
    deletion: { takesScope: spec.deleteGroup, leaves: spec.retainResources },
    source,
    publicSource,
    sensitive: source.sensitive,
    fromFile,
    outputNames,
  };
}

/**
 * Masks the defaults of secure parameters, in nested templates too. An expression is not itself a
 * secret.
 */
function withoutSecureDefaults<Node>(node: Node): Node {
  if (Array.isArray(node)) return node.map(withoutSecureDefaults) as Node;
  if (!isMap(node)) return node;
  const type = field(node, "type");
  const isSecure = typeof type === "string" && isSecureType(type);
  const entries = Object.entries(node).map(([key, value]) => {
    const isLiteral = !isUnevaluated(value) && !['""', "{}", "null"].includes(canonical(value));
    return [
      key,
      isSecure && same(key, "defaultValue") && isLiteral ? MASK : withoutSecureDefaults(value),
    ];
  });
  return Object.fromEntries(entries) as Node;
}

function unusedDefaults(
  { parameters = {} }: DeploymentSpec,
  declarations: Declaration[],
  reader: Reader,
): string[] {
  const shared = Object.keys(parameters).filter((key) => reader.isDefault("parameters", key));
  return shared.filter((key) => !declarations.some(({ name }) => same(name, key)));
}

export async function load(
  written: DeploymentSpec,
  reader: Reader,
): Promise<Loaded<DeploymentSpec, Source>> {
  const spec = fittedToScope(written, reader);
  checkFields(spec, reader);
  try {
    const template = await readTemplate(spec, reader);
    const loaded = assemble(spec, template, await readEntries(spec, reader));
    return {
      ...loaded,
      unusedDefaults: template && unusedDefaults(spec, declarationsOf(template), reader),
    };
  } catch (error) {
    // A deletion goes by Azure's own list, so the files may be gone already.
    if (spec.state !== "absent" || !isBadInput(error)) throw error;
    return assemble(
      spec,
      undefined,
      await readEntries({ ...spec, parametersFile: undefined }, reader),
    );
  }
}
