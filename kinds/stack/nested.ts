import { isMap } from "../../core/basics/digest.ts";
import { badInput } from "../../core/basics/errors.ts";
import { LIMITS } from "../../core/basics/limits.ts";
import { isUrl } from "../../core/files/s3-url.ts";
import type { TextFile } from "../../core/files/text.ts";
import type { Reader } from "../../core/ports/kind.ts";
import { nodesIn, textsIn } from "./expressions.ts";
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
  for (const [id, { Type, Properties }] of Object.entries(template.resources)) {
    const property = CHILD_PROPERTY[String(Type)];
    if (!property) continue;
    const target = isMap(Properties) ? Properties[property] : undefined;
    const range = document.range(["Resources", id, "Properties", property]);
    if (typeof target !== "string" || isUrl(target) || target.includes("{{resolve:") || !range) {
      // Even a URL with a version can lead to further templates or transforms that have none.
      loaded.moves = true;
      continue;
    }
    const beside = file.location.endsWith("(templateBody)") ? undefined : file.location;
    const child = await loadTree(
      await reader.read(target.trim(), beside),
      reader,
      [...above, file.location],
      count,
    );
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
  const isSentAsItIs = above.length === 0 && tree.nested.length === 0;
  if (isSentAsItIs && isUrl(file.location) && file.version && bytes > MAX_INLINE_BYTES)
    tree.url = `${file.location}?versionId=${file.version}`;
  return loaded;
}

/** Whether CloudFormation reads something as it deploys that the template does not show. */
function moves(template: Template): boolean {
  const { transforms, parameters, resources, root } = template;
  return (
    transforms.length > 0 ||
    Object.keys(parameters).some((name) => isSsmType(template, name)) ||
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
