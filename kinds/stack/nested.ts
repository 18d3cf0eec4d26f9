import { isMap } from "../../core/basics/digest.ts";
import { badInput, Problems } from "../../core/basics/errors.ts";
import { LIMITS } from "../../core/basics/limits.ts";
import { isUrl } from "../../core/files/s3-url.ts";
import type { TextFile } from "../../core/files/text.ts";
import type { Reader } from "../../core/ports/kind.ts";
import { assertBesideIsReadable, codeSlotsOf } from "./code.ts";
import { namesIn, nodesIn, textsIn } from "./expressions.ts";
import { localPathsIn } from "./local-paths.ts";
import { checkTemplate, isSsmType, type Template } from "./template.ts";
import { CHILD_PROPERTY, type TemplateTree } from "./types.ts";

export const MAX_INLINE_BYTES = 51_200;
const MAX_TEMPLATE_BYTES = 1024 * 1024;
const MAX_TEMPLATES = 2_500;

export interface LoadedTree {
  tree: TemplateTree;
  template: Template;
  moves: boolean;
  expands: boolean;
  /** The literal imports and exports of the templates below it. */
  nestedImports: string[];
  nestedExports: string[];
}

/** Reads a template and, to any depth, the local templates that it names. */
export async function loadTree(
  file: TextFile,
  reader: Reader,
  above: string[] = [],
  count = { templates: 0 },
): Promise<LoadedTree> {
  const bytes = Buffer.byteLength(file.text);
  if (bytes > MAX_TEMPLATE_BYTES) {
    throw badInput(
      "TooLarge",
      `${file.location}: CloudFormation takes templates of up to 1 MB`,
      "Split it into nested stacks.",
    );
  }
  if (
    above.includes(file.location) ||
    above.length > LIMITS.nestedTemplateDepth ||
    ++count.templates > MAX_TEMPLATES
  ) {
    const message = `${file.location}: templates nest in a circle, too deep or too often: ${[...above, file.location].join(" -> ")}`;
    throw badInput("TooLarge", message, "Check each TemplateURL.");
  }
  const { template, document } = checkTemplate(file);
  const tree: TemplateTree = { body: file.text, nested: [] };
  const loaded = {
    tree,
    template,
    moves: moves(template),
    expands: template.transforms.length > 0,
    nestedImports: [] as string[],
    nestedExports: [] as string[],
  };
  const isInline = file.location.endsWith("(templateBody)");
  const source = {
    template,
    document,
    text: file.text,
    beside: isInline ? undefined : file.location,
    isDownloaded: isUrl(file.location) && !file.location.startsWith("s3://"),
  };
  const locals = localPathsIn(template);
  const children = locals.filter(({ content }) => content === "template");
  const problems = new Problems();
  const loads = children.map(async (local) => {
    const { path, written } = local;
    assertBesideIsReadable(source, local);
    const range = document.range(path);
    if (!range || written.includes("${")) {
      const message = `${document.at(path)}: the path of a nested template must be plain text`;
      throw badInput("BadLocation", message, "Write the path out.");
    }
    const childFile = await reader.read(written, source.beside, document.at(path));
    return { range, child: await loadTree(childFile, reader, [...above, file.location], count) };
  });
  const below = await problems.settle(loads);
  const code = await codeSlotsOf(
    locals.filter((local) => !children.includes(local)),
    source,
    reader,
    problems,
  );
  problems.assertNone();
  if (code.length > 0) tree.code = code;
  // Even a URL with a version can lead to further templates or transforms that have none.
  loaded.moves ||= Object.entries(template.resources).some(
    ([id, { Type }]) =>
      Object.hasOwn(CHILD_PROPERTY, String(Type)) &&
      !children.some(({ path }) => path[0] === "Resources" && path[1] === id && path.length === 4),
  );
  for (const { range, child } of below) {
    if (!tree.nested.some((other) => other.range[0] === range[0]))
      tree.nested.push({ range, template: child.tree });
    loaded.moves ||= child.moves;
    loaded.expands ||= child.expands;
    loaded.nestedImports.push(
      ...child.nestedImports,
      ...nodesIn(child.template.root, "Fn::ImportValue").filter((name) => typeof name === "string"),
    );
    const exported = Object.values(child.template.outputs).map(
      ({ Export }) => isMap(Export) && Export.Name,
    );
    loaded.nestedExports.push(
      ...child.nestedExports,
      ...exported.filter((name) => typeof name === "string"),
    );
  }
  // Someone's own macro runs their code, which is for the user to allow.
  loaded.expands &&= template.transforms.every((name) => name.startsWith("AWS::"));
  const isSentAsItIs = above.length === 0 && tree.nested.length === 0 && !tree.code;
  if (isSentAsItIs && isUrl(file.location) && file.version && bytes > MAX_INLINE_BYTES)
    tree.url = `${file.location}?versionId=${file.version}`;
  return loaded;
}

/** Whether CloudFormation reads something as it deploys that the template does not show. */
function moves(template: Template): boolean {
  const { transforms, parameters, resources, root } = template;
  // A parameter that only the rules read, as the CDK's bootstrap version is, deploys nothing.
  const isUsed = (name: string): boolean => namesIn({ ...root, Rules: undefined }).has(name);
  return (
    transforms.length > 0 ||
    Object.keys(parameters).some((name) => isSsmType(template, name) && isUsed(name)) ||
    Object.values(resources).some(({ Type }) => String(Type).endsWith("::MODULE")) ||
    nodesIn(root, "Fn::GetStackOutput").length > 0 ||
    mayReadSsm(root)
  );
}

/**
 * Whether any text is, or may be joined into, a dynamic reference to SSM. The two kinds of
 * reference to a secret do not count: CloudFormation reads those again only for a resource that
 * changes anyway.
 */
export function mayReadSsm(node: unknown): boolean {
  return textsIn(node).some((text) =>
    /\{\{resolve(?!:(secretsmanager|ssm-secure):)|resolve:ssm:|^resolve:?$|\{\{\$\{/.test(text),
  );
}
