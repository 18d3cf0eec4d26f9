/**
 * While this object is in a folder, `stackhand push` is writing there and nothing in the folder is
 * carried out.
 */
export const PUSH_MARKER = ".stackhand-push";

export function isManifestKey(key: string): boolean {
  return /(^|\/)stackhand\.(ya?ml|json)$/i.test(key);
}

/**
 * The stack that `stacks/NAME.yaml` would deploy. Parameter files, subfolders and hidden files are
 * not stacks.
 */
export function stackNameOf(key: string): string | undefined {
  const stem = /^stacks\/([^/.][^/]*)$/
    .exec(key)?.[1]
    ?.match(/^(.+)\.(ya?ml|json|template)$/i)?.[1];
  return stem === undefined || /\.parameters$/i.test(stem) || isManifestKey(key) ? undefined : stem;
}

/** The stack whose parameters are in this file. */
export function parametersOwnerOf(key: string): string | undefined {
  return /^stacks\/([^/]+)$/.exec(key)?.[1]?.match(/^(.+)\.parameters\.(ya?ml|json)$/i)?.[1];
}

/** The folder, with its closing slash, that a push marker holds. */
export function pushedFolderOf(key: string): string | undefined {
  return key === PUSH_MARKER || key.endsWith(`/${PUSH_MARKER}`)
    ? key.slice(0, -PUSH_MARKER.length)
    : undefined;
}
