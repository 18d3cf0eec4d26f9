import { isMap } from "../../core/basics/digest.ts";
import { badInput } from "../../core/basics/errors.ts";
import type { Reader } from "../../core/ports/kind.ts";
import { DEPLOYMENT_TYPE, field, same } from "./ids.ts";
import { isExpression, parseTemplate, resourcesOf, section } from "./template.ts";
import type { Json } from "./unknown.ts";

/**
 * Azure can follow a `relativePath` only from a template that it fetched itself, so each such file
 * is put in its link's place. `trail` has the files that led here, the template's own last.
 */
export async function inlineLocalLinks(
  template: Json,
  reader: Reader,
  trail: string[],
): Promise<void> {
  const at = trail.at(-1) ?? reader.at("templateBody");
  for (const resource of resourcesOf(template)) {
    await inlineLocalLinks({ resources: field(resource, "resources") }, reader, trail);
    if (!same(String(field(resource, "type")), DEPLOYMENT_TYPE)) continue;
    const properties = section(resource, "properties");
    const link = field(properties, "templateLink");
    const path = isMap(link) ? field(link, "relativePath") : undefined;
    if (typeof path !== "string") {
      await inlineLocalLinks(section(properties, "template"), reader, trail);
      continue;
    }
    if (isExpression(path)) {
      const hint = "Write the path out, with a `condition` for each choice, or use `templateLink`.";
      throw badInput("InvalidTemplate", `${at}: the relativePath ${path} is an expression`, hint);
    }
    const file = await reader.read(path, trail.at(-1));
    if (trail.includes(file.location))
      throw badInput(
        "InvalidTemplate",
        `${at}: ${path} links back to itself`,
        "Remove one of the links.",
      );
    const inner = parseTemplate(file);
    await inlineLocalLinks(inner, reader, [...trail, file.location]);
    for (const key of Object.keys(properties))
      if (/^(templateLink|expressionEvaluationOptions)$/i.test(key)) delete properties[key];
    Object.assign(properties, { expressionEvaluationOptions: { scope: "inner" }, template: inner });
  }
}
