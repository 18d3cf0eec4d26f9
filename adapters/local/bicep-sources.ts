import { createHash } from "node:crypto";
import { readFileSync, statSync } from "node:fs";
import { dirname, isAbsolute, join, relative, resolve } from "node:path";
import { isBicep } from "../../core/files/bicep.ts";

export interface Sources {
  /**
   * Changes whenever the compiler's result may. Undefined if that cannot be told from the files.
   */
  digest: string | undefined;
  readsEnvironment: boolean;
  loadsFiles: boolean;
  /** It may load a dot file, or one from a dot folder, which is where secrets are kept. */
  loadsHidden: boolean;
  /** The text of the Bicep files. */
  code: string;
  /** The Bicep files among them that hold nothing. */
  empty: string[];
}

/** A file that is loaded by a computed path, or a whole folder. */
const LOADS_UNNAMED = /\bload(?:Directory\w*|\w*(?:Content|Base64)\s*\((?!\s*'[^'$]*'\s*[,)]))/;

const LOADS = /\bload\w*(?:Content|Base64)\s*\(/;
const HIDDEN = /(^|\/)\.(?!\.?(\/|$))/;

function isFile(path: string): boolean {
  try {
    return statSync(path).isFile();
  } catch {
    return false;
  }
}

function settingsFor(path: string): string[] {
  const folder = dirname(path);
  return folder === path ? [] : [join(folder, "bicepconfig.json"), ...settingsFor(folder)];
}

/**
 * Finds what a file is compiled from, without the compiler. Modules, imports and loaded files are
 * all named in quotes, so any quoted text that is a file's path counts.
 */
export function sourcesOf(root: string): Sources {
  const hash = createHash("sha256");
  const paths = new Set([root]);
  const empty: string[] = [];
  let code = "";
  let [isKnown, readsEnvironment, loadsFiles, loadsHidden] = [true, false, false, false];
  for (const path of paths) {
    const bytes = readFileSync(path);
    hash.update(`${relative(root, path)}\0${bytes.length}\0`).update(bytes);
    if (!isBicep(path)) continue;
    // Without its zero bytes, a file in UTF-16 can be searched too.
    const text = bytes.toString().replaceAll("\0", "");
    code += text;
    if (text.trim() === "") empty.push(path);
    isKnown &&= !LOADS_UNNAMED.test(text);
    readsEnvironment ||= /\breadEnvironmentVariable\s*\(/.test(text);
    const named = text.split(/['\n]/).filter((part) => !isAbsolute(part));
    if (LOADS.test(text)) {
      loadsFiles = true;
      loadsHidden ||= named.some(
        (part) => HIDDEN.test(part) && !isBicep(part) && isFile(resolve(dirname(path), part)),
      );
    }
    const candidates = [...named.map((part) => resolve(dirname(path), part)), ...settingsFor(path)];
    for (const candidate of new Set(candidates)) if (isFile(candidate)) paths.add(candidate);
  }
  return {
    digest: isKnown && !readsEnvironment ? hash.digest("hex") : undefined,
    readsEnvironment,
    loadsFiles,
    loadsHidden,
    code,
    empty,
  };
}
