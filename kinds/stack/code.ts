import { digest, isMap } from "../../core/basics/digest.ts";
import { badInput, locatedAt, type Problems } from "../../core/basics/errors.ts";
import { codeKeyOf } from "../../core/files/artifacts.ts";
import type { Document } from "../../core/files/document.ts";
import type { Reader } from "../../core/ports/kind.ts";
import { holdersIn, type Holder, type LocalPath } from "./local-paths.ts";
import type { Template } from "./template.ts";
import type { CodeSlot } from "./types.ts";

// Turns the local paths of one template into slots, which are filled in when it is sent.

export interface Written {
  template: Template;
  document: Document;
  text: string;
  /** The file that its paths count from. Undefined for the manifest. */
  beside: string | undefined;
  /** It was downloaded, and its pin covers nothing that lies beside it. */
  isDownloaded: boolean;
}

const SAM_FUNCTION = "AWS::Serverless::Function";
const LOOP_PLACEHOLDER = /\$\{([^}]*)\}/g;

export function assertBesideIsReadable(
  { document, isDownloaded }: Written,
  { path, written }: Pick<LocalPath, "path" | "written">,
): void {
  if (!isDownloaded) return;
  const message = `${document.at(path)}: ${written} is a path in a template that was downloaded`;
  throw badInput("BadLocation", message, "Keep the template and what it names in the project.");
}

/** Each text that a pattern comes to in the loops around it, with the values that make it. */
function expansionsOf(
  { written, loops, path }: LocalPath,
  document: Document,
): { location: string; values: string[] }[] {
  const names = [
    ...new Set(Array.from(written.matchAll(LOOP_PLACEHOLDER), ([, name = ""]) => name)),
  ];
  return names.reduce(
    (expansions, name) => {
      const items = Object.hasOwn(loops, name) ? loops[name] : undefined;
      if (!Array.isArray(items) || !items.every((item) => typeof item === "string")) {
        const message = `${document.at(path)}: the path ${written} depends on ${name}, which only CloudFormation works out`;
        throw badInput(
          "BadLocation",
          message,
          "Write the path out. In Fn::ForEach it may use a list that is written there.",
        );
      }
      return expansions.flatMap(({ location, values }) =>
        items.map((item) => ({
          location: location.replaceAll(`\${${name}}`, () => item),
          values: [...values, item],
        })),
      );
    },
    [{ location: written, values: [] as string[] }],
  );
}

function aliased(at: string): Error {
  return badInput(
    "BadLocation",
    `${at}: local code cannot be named through a YAML anchor or alias`,
    "Write it out.",
  );
}

async function slotOf(local: LocalPath, source: Written, reader: Reader): Promise<CodeSlot> {
  const { path, written, content, form } = local;
  const { document, beside } = source;
  assertBesideIsReadable(source, local);
  const expansions = expansionsOf(local, document);
  const range = document.extent(path);
  if (!range || /[&*]/.test(source.text[range[0]] ?? "")) throw aliased(document.at(path));
  if (path[0] === "Mappings" && typeof form !== "string") {
    const message = `${document.at(path)}: ${written} is in a mapping, which cannot hold the bucket and key that would replace it`;
    throw badInput(
      "BadLocation",
      message,
      "Write the path at the property itself. In Fn::ForEach it may use the loop's name.",
    );
  }
  const names = await Promise.all(
    expansions.map(({ location }) =>
      locatedAt(document.at(path), reader.measure(location, beside, { asZip: content === "zip" })),
    ),
  );
  const placeholders = [...new Set(written.match(LOOP_PLACEHOLDER))];
  if (placeholders.length === 0)
    return {
      range,
      written,
      form,
      key: codeKeyOf(names[0]!),
      objects: { [codeKeyOf(names[0]!)]: names[0]! },
    };
  // One pattern must lead to all of a loop's objects, so they share a folder that is named for them
  // all.
  const keyOf = (parts: string[]): string =>
    codeKeyOf([digest([names, expansions.map(({ values }) => values)], 40), ...parts].join("/")) +
    (content === "zip" ? ".zip" : "");
  const objects = Object.fromEntries(
    expansions.map(({ values }, index) => [keyOf(values), names[index]!]),
  );
  return { range, written, form, key: keyOf(placeholders), objects };
}

/** SAM takes the template's own folder for the code of a function that names none. */
async function impliedSlotOf(
  { path, properties }: Holder,
  source: Written,
  reader: Reader,
): Promise<CodeSlot> {
  const { document, text, beside } = source;
  assertBesideIsReadable(source, { path, written: "The function's code" });
  const name = await locatedAt(document.at(path), reader.measure(".", beside, { asZip: true }));
  if (text[document.extent(path)?.[0] ?? 0] === "*") throw aliased(document.at(path));
  const offset = Math.min(
    ...Object.keys(properties).map((key) => document.keyOffset([...path, key])),
  );
  const before = text.slice(text.lastIndexOf("\n", offset) + 1, offset);
  const inBraces = text[document.extent(path)?.[0] ?? 0] === "{";
  return {
    range: [offset, offset],
    written: ".",
    form: "s3",
    key: codeKeyOf(name),
    objects: { [codeKeyOf(name)]: name },
    around: ['"CodeUri": ', inBraces ? ", " : `\n${before}`],
  };
}

function assertImageIsPushed(
  { path, properties }: Holder,
  all: Record<string, unknown>,
  document: Document,
): void {
  const uri = isMap(properties.Code) ? properties.Code.ImageUri : all.ImageUri;
  const isLocal =
    typeof uri === "string"
      ? /^[./]|\.tar(\.gz)?$|^[^/]*$/.test(uri)
      : uri === undefined && !properties.Code;
  if (all.PackageType !== "Image" || !isLocal) return;
  const message = `${document.at(path)}: this function's container image is not in a registry`;
  throw badInput(
    "BadLocation",
    message,
    "Push the image, as `sam package` does, and give its URI as ImageUri.",
  );
}

export async function codeSlotsOf(
  locals: LocalPath[],
  source: Written,
  reader: Reader,
  problems: Problems,
): Promise<CodeSlot[]> {
  const holders = holdersIn(source.template);
  const globals = holders.find(({ type, path }) => type === SAM_FUNCTION && path[0] === "Globals");
  const functions = holders.filter(
    (holder) =>
      holder !== globals &&
      (holder.type === SAM_FUNCTION || holder.type === "AWS::Lambda::Function"),
  );
  const implied = functions.filter((holder) => {
    const all = { ...(holder.type === SAM_FUNCTION && globals?.properties), ...holder.properties };
    problems.attempt(() => assertImageIsPushed(holder, all, source.document));
    const hasCode = ["CodeUri", "InlineCode", "ImageUri", "Fn::Transform"].some(
      (name) => name in all,
    );
    return (
      holder.type === SAM_FUNCTION &&
      "Handler" in all &&
      !hasCode &&
      Object.keys(holder.properties).length > 0
    );
  });
  const slots = await problems.settle([
    ...locals.map((local) => slotOf(local, source, reader)),
    ...implied.map((holder) => impliedSlotOf(holder, source, reader)),
  ]);
  return [...new Map(slots.map((slot) => [slot.range[0], slot])).values()];
}
