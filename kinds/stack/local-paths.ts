import { isMap, own } from "../../core/basics/digest.ts";
import type { Path } from "../../core/files/document.ts";
import { isUrl } from "../../core/files/s3-url.ts";
import type { Template } from "./template.ts";
import type { LocationForm } from "./types.ts";

// Where a template may name a local file or folder. The table has all that `aws cloudformation
// package` and `sam package` upload.

/**
 * `zip` is code, which must be an archive. `file` goes as it is, and `template` is a nested
 * stack's, which may name local paths itself.
 */
type Content = "zip" | "file" | "template";
type Rule = [property: string, content: Content, form: LocationForm];

const S3_PAIR: LocationForm = ["S3Bucket", "S3Key"];
const PAIR: LocationForm = ["Bucket", "Key"];
const RESOLVER: Rule[] = [
  ["RequestMappingTemplateS3Location", "file", "s3"],
  ["ResponseMappingTemplateS3Location", "file", "s3"],
  ["CodeS3Location", "file", "s3"],
];

/** In a property, `*` stands for every key of a map. */
const RULES: Record<string, Rule[]> = {
  "AWS::ApiGateway::RestApi": [["BodyS3Location", "file", PAIR]],
  "AWS::ApiGatewayV2::Api": [["BodyS3Location", "file", PAIR]],
  "AWS::AppSync::FunctionConfiguration": RESOLVER,
  "AWS::AppSync::GraphQLSchema": [["DefinitionS3Location", "file", "s3"]],
  "AWS::AppSync::Resolver": RESOLVER,
  "AWS::CloudFormation::ModuleVersion": [["ModulePackage", "file", "s3"]],
  "AWS::CloudFormation::ResourceVersion": [["SchemaHandlerPackage", "file", "s3"]],
  "AWS::CloudFormation::Stack": [["TemplateURL", "template", "https"]],
  "AWS::CloudFormation::StackSet": [["TemplateURL", "file", "https"]],
  "AWS::CodeCommit::Repository": [["Code.S3", "zip", PAIR]],
  "AWS::ElasticBeanstalk::ApplicationVersion": [["SourceBundle", "file", S3_PAIR]],
  "AWS::Glue::Job": [["Command.ScriptLocation", "file", "s3"]],
  "AWS::Lambda::Function": [["Code", "zip", S3_PAIR]],
  "AWS::Lambda::LayerVersion": [["Content", "zip", S3_PAIR]],
  "AWS::Serverless::Api": [["DefinitionUri", "file", "s3"]],
  "AWS::Serverless::Application": [["Location", "template", "https"]],
  "AWS::Serverless::Function": [["CodeUri", "zip", "s3"]],
  "AWS::Serverless::GraphQLApi": [
    ["SchemaUri", "file", "s3"],
    ["Functions.*.CodeUri", "file", "s3"],
    ["Resolvers.*.*.CodeUri", "file", "s3"],
  ],
  "AWS::Serverless::HttpApi": [["DefinitionUri", "file", "s3"]],
  "AWS::Serverless::LayerVersion": [["ContentUri", "zip", "s3"]],
  "AWS::Serverless::StateMachine": [["DefinitionUri", "file", PAIR]],
  "AWS::Serverless::WebFunction": [["CodeUri", "zip", "s3"]],
  "AWS::ServerlessRepo::Application": [
    ["LicenseUrl", "file", "s3"],
    ["ReadmeUrl", "file", "s3"],
  ],
  "AWS::StepFunctions::StateMachine": [["DefinitionS3Location", "file", PAIR]],
};

const INCLUDE: Rule = ["Parameters.Location", "file", "s3"];

/** The collection of each `Fn::ForEach` around a resource, by the loop's identifier. */
export type Loops = Record<string, unknown>;

/** What may hold properties: a resource, a section of `Globals`, or an entry of `Metadata`. */
export interface Holder {
  type: string;
  path: Path;
  properties: Record<string, unknown>;
  loops: Loops;
}

export interface LocalPath {
  /** Where it stands in the template. */
  path: Path;
  /** It may have `${NAME}` in it. */
  written: string;
  content: Content;
  form: LocationForm;
  loops: Loops;
}

const entriesOf = (node: unknown): [string, unknown][] => Object.entries(isMap(node) ? node : {});

function resourcesIn(section: unknown, path: Path, loops: Loops): Holder[] {
  return entriesOf(section).flatMap(([key, value]) => {
    if (key.startsWith("Fn::ForEach::") && Array.isArray(value))
      return resourcesIn(value[2], [...path, key, 2], { ...loops, [String(value[0])]: value[1] });
    if (!isMap(value) || !isMap(value.Properties)) return [];
    return {
      type: String(value.Type),
      path: [...path, key, "Properties"],
      properties: value.Properties,
      loops,
    };
  });
}

export function holdersIn({ root }: Template): Holder[] {
  const inSection = (section: string, prefix: string): Holder[] =>
    entriesOf(root[section]).flatMap(([key, properties]) =>
      isMap(properties) ? { type: prefix + key, path: [section, key], properties, loops: {} } : [],
    );
  return [
    ...inSection("Metadata", ""),
    ...inSection("Globals", "AWS::Serverless::"),
    ...resourcesIn(root.Resources, ["Resources"], {}),
  ];
}

interface Around {
  template: Template;
  loops: Loops;
}

function isLocal(text: unknown): text is string {
  return (
    typeof text === "string" &&
    text.trim() !== "" &&
    !isUrl(text.trim()) &&
    !text.includes("{{resolve:")
  );
}

/** A value as a pattern for Fn::Sub, if it is sure to come to a local path. */
function patternOf(node: unknown, { template, loops }: Around): string | undefined {
  const { Ref, "Fn::Sub": substituted } = isMap(node) ? node : ({} as Record<string, unknown>);
  const pattern: unknown =
    typeof Ref === "string" ? `\${${Ref}}` : isMap(node) ? [substituted].flat()[0] : node;
  if (!isLocal(pattern)) return undefined;
  const first = /^\$\{([^}]*)\}/.exec(pattern)?.[1];
  if (first === undefined) return pattern.trim();
  // What stands first decides. A parameter is taken for a URL unless its default says otherwise.
  const items = own(loops, first);
  const isPath = Array.isArray(items)
    ? items.every(isLocal)
    : /^\.\.?(\/|$)/.test(own(template.parameters, first)?.default ?? "");
  return isPath ? pattern.trim() : undefined;
}

/**
 * The entries of a mapping that a look-up may read. `sam build` names the code of a loop this way.
 */
function mappedPaths(keys: unknown[], { root }: Template): [Path, string][] {
  const [name, first, second] = keys.map((key) => (typeof key === "string" ? key : "*"));
  const found = (node: unknown, wanted: string | undefined): [string, unknown][] =>
    entriesOf(node).filter(([key]) => wanted === "*" || key === wanted);
  return found(root.Mappings, name === "*" ? undefined : name).flatMap(([map, rows]) =>
    found(rows, first).flatMap(([row, cells]) =>
      found(cells, second).flatMap(([cell, value]): [Path, string][] =>
        isLocal(value) ? [[["Mappings", map, row, cell], value.trim()]] : [],
      ),
    ),
  );
}

/** The local paths that a value may come to, each with its place. */
function pathsAt(node: unknown, parts: string[], path: Path, around: Around): [Path, string][] {
  const [part, ...rest] = parts;
  const { "Fn::If": branches, "Fn::FindInMap": keys } = isMap(node)
    ? node
    : ({} as Record<string, unknown>);
  if (Array.isArray(branches))
    return [1, 2].flatMap((index) =>
      pathsAt(branches[index], parts, [...path, "Fn::If", index], around),
    );
  if (part !== undefined)
    return entriesOf(node).flatMap(([key, value]) =>
      part === "*" || part === key ? pathsAt(value, rest, [...path, key], around) : [],
    );
  if (Array.isArray(keys)) return mappedPaths(keys, around.template);
  const written = patternOf(node, around);
  return written === undefined ? [] : [[path, written]];
}

function includesIn(node: unknown, path: Path, loops: Loops): Holder[] {
  if (typeof node !== "object" || node === null) return [];
  if (
    isMap(node) &&
    node.Name === "AWS::Include" &&
    path.some((part) => /^(Fn::)?Transform$/.test(String(part)))
  )
    return [{ type: "AWS::Include", path, properties: node, loops }];
  const inLoop = String(path.at(-1)).startsWith("Fn::ForEach::") && Array.isArray(node);
  const inner = inLoop ? { ...loops, [String(node[0])]: node[1] as unknown } : loops;
  return Object.entries(node).flatMap(([key, value]) => includesIn(value, [...path, key], inner));
}

export function localPathsIn(template: Template): LocalPath[] {
  const includes = template.transforms.includes("AWS::Include")
    ? includesIn(template.root, [], {})
    : [];
  return [...holdersIn(template), ...includes].flatMap(
    ({ type, path: above, properties, loops }) => {
      const rules =
        type === "AWS::Include" ? [INCLUDE] : Object.hasOwn(RULES, type) ? RULES[type]! : [];
      return rules.flatMap(([property, content, form]) =>
        pathsAt(properties, property.split("."), above, { template, loops }).map(
          ([path, written]) => ({ path, written, content, form, loops }),
        ),
      );
    },
  );
}
