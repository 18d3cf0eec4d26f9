import { canonical, isMap } from "../../core/basics/digest.ts";
import { badInput } from "../../core/basics/errors.ts";
import { readDocument, type Document, type Path } from "../../core/files/document.ts";
import type { TextFile } from "../../core/files/text.ts";
import { truthOf } from "../../core/manifest/fields.ts";
import { referencesIn } from "../../core/manifest/references.ts";
import { MASK } from "../../core/secrets/redact.ts";

export interface ParametersFile {
  values: Record<string, string>;
  /** The parameters that are to keep their deployed values. */
  keep: string[];
  tags: Record<string, string>;
  policy?: string;
  templatePath?: string;
  at(name: string): string;
}

type Setting = { name: string; value: unknown; at: string; previous?: boolean };

const FORMS =
  "Use the AWS CLI's list, Key=Value lines, a CodePipeline or Git sync file, or a plain map.";

/** Reads the parameter files that people already keep. */
export function parseParametersFile(file: TextFile): ParametersFile {
  const first = file.text
    .split("\n")
    .find((line) => line.trim() !== "" && !line.trim().startsWith("#"));
  if (first === undefined)
    throw badInput(
      "EmptyFile",
      `${file.location}: the parameter file is empty`,
      "Put {} in it if there are none.",
    );
  if (/^\s*[A-Za-z0-9]+\s*=/.test(first)) {
    const lines = file.text
      .split("\n")
      .map((text, index) => ({ text: text.trim(), at: `${file.location}:${index + 1}` }));
    return collect(
      file,
      lines
        .filter(({ text }) => text !== "" && !text.startsWith("#"))
        .map(({ text, at }) => fromLine(text, at)),
    );
  }
  const document = readDocument(file, { embedded: (path) => path.join() === "StackPolicy" });
  const { value } = document;
  if (!isMap(value)) return collect(file, settingsAt(document, [], value));
  const wrapper = ["Parameters", "parameters"].find(
    (key) => key in value && typeof value[key] !== "string",
  );
  const tagsKey = ["Tags", "tags"].find((key) => typeof value[key] === "object");
  const templatePath = value["template-file-path"];
  if (!wrapper && !tagsKey && templatePath === undefined)
    return collect(file, settingsAt(document, [], value));
  const known = [
    wrapper,
    tagsKey,
    "StackPolicy",
    "template-file-path",
    "$schema",
    "contentVersion",
  ];
  const stray = Object.keys(value).find((key) => !known.includes(key));
  if (stray !== undefined)
    throw badInput("UnknownKey", `${document.at([stray])}: unknown key "${stray}"`, FORMS);
  return {
    ...collect(file, wrapper ? settingsAt(document, [wrapper], value[wrapper] ?? {}) : []),
    tags: collect(file, tagsKey ? settingsAt(document, [tagsKey], value[tagsKey] ?? {}) : [])
      .values,
    ...(typeof value.StackPolicy === "string" && { policy: value.StackPolicy }),
    ...(typeof templatePath === "string" && { templatePath }),
  };
}

function fromLine(text: string, at: string): Setting {
  const setting = fromPair(text, at);
  const value = String(setting.value)
    .replace(/\s#(\s.*)?$/s, "")
    .trim();
  // `see #42` may be text with a number in it, or text with a comment.
  if (/\s(#|\/[/*]|;\s)/.test(value) || (/^\s+#/.test(String(setting.value)) && value !== "")) {
    const hint =
      "Start a comment with a # that has a space on each side. For text with a #, a ; or // in it, use a YAML map and quotes.";
    throw badInput(
      "Ambiguous",
      `${at}: the end of ${setting.name} may or may not be a comment`,
      hint,
    );
  }
  // A shell would take the quotes off, and `aws cloudformation deploy file://` would keep them.
  if (/^(["']).*\1$/.test(value)) {
    throw badInput(
      "Ambiguous",
      `${at}: the quotes around ${setting.name} may or may not be part of it`,
      "Remove them, or use a YAML map.",
    );
  }
  return { ...setting, value };
}

function fromPair(text: string, at: string): Setting {
  const [name = "", value] = text.split(/=(.*)/s);
  if (value === undefined) throw badInput("BrokenFile", `${at}: expected Key=Value`, FORMS);
  return { name: name.trim(), value, at };
}

function settingsAt(document: Document, path: Path, node: unknown): Setting[] {
  if (isMap(node)) {
    return Object.entries(node).map(([name, value]) => ({
      name,
      value: isMap(value) && "value" in value ? value.value : value,
      at: document.at([...path, name]),
    }));
  }
  if (!Array.isArray(node))
    throw badInput("BrokenFile", `${document.at(path)}: this is no parameter file`, FORMS);
  return node.map((item: unknown, index): Setting => {
    const at = document.at([...path, index]);
    if (typeof item === "string") return fromPair(item, at);
    const { ParameterKey, ParameterValue, UsePreviousValue, Key, Value } = isMap(item)
      ? item
      : ({} as Record<string, unknown>);
    const name = ParameterKey ?? Key;
    if (typeof name !== "string")
      throw badInput("BrokenFile", `${at}: an entry has no ParameterKey`, FORMS);
    const value = ParameterValue ?? Value;
    const previous = truthOf(UsePreviousValue) === true;
    if (previous && value && value !== MASK) {
      throw badInput(
        "Ambiguous",
        `${at}: ${name} has both a value and UsePreviousValue`,
        "Keep one of the two.",
      );
    }
    return { name, value, at, previous };
  });
}

function collect(file: TextFile, settings: Setting[]): ParametersFile {
  const places = new Map<string, string>();
  const values: [string, string][] = [];
  const keep: string[] = [];
  for (const { name, value, at, previous } of settings) {
    const earlier = settings.find((other) => other.name === name)!;
    if (canonical([earlier.value, earlier.previous]) !== canonical([value, previous]))
      throw badInput(
        "Ambiguous",
        `${at}: ${name} is given twice, with different values`,
        "Keep one of the two.",
      );
    if (places.has(name)) continue;
    places.set(name, at);
    // describe-stacks writes a mask for each NoEcho value.
    if (previous || value === MASK) keep.push(name);
    else if (value === null)
      throw badInput(
        "Ambiguous",
        `${at}: ${name} has no value`,
        'Write "" for empty text, or leave it out.',
      );
    else if (typeof value === "string") values.push([name, value]);
    else if (Array.isArray(value) && value.every((item) => typeof item === "string"))
      values.push([name, value.join(",")]);
    else {
      const hint =
        referencesIn(value).length > 0
          ? "Put references under `parameters` in the manifest."
          : FORMS;
      throw badInput(
        "BadValue",
        `${at}: ${name} needs a value that is text or a list of text`,
        hint,
      );
    }
  }
  return {
    values: Object.fromEntries(values),
    keep,
    tags: {},
    at: (name) => places.get(name) ?? file.location,
  };
}
