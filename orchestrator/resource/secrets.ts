import { own } from "../../core/basics/digest.ts";
import type { Declared } from "../../core/manifest/resource.ts";
import type { Ports } from "../../core/ports/ports.ts";
import { FOLDERS, STORED } from "../../core/runs/stored.ts";
import { literalsOf, withLiterals } from "../../core/secrets/literal-secrets.ts";

// Whatever else a run stores has masks in place of its literal secrets. Their values are in one
// item, which goes as the run ends.

export async function keepSecrets(
  run: string,
  execution: string,
  resources: Declared[],
  { store }: Ports,
): Promise<void> {
  const found = resources
    .filter(({ sealed }) => !sealed)
    .map((resource) => [resource.key, literalsOf(resource)] as const);
  const values = found.filter(([, literals]) => literals);
  if (values.length > 0)
    await store.put(STORED.secrets(run), { execution, values: Object.fromEntries(values) });
}

/** Gives stored resources their secrets back. Once the run has ended, they stay sealed. */
export async function withSecrets(
  run: string,
  resources: Declared[],
  { store }: Ports,
): Promise<Declared[]> {
  const kept = resources.some(({ sealed }) => sealed)
    ? await store.get(STORED.secrets(run))
    : undefined;
  return resources.map((resource) => withLiterals(resource, own(kept?.values, resource.key)));
}

export async function forgetSecrets(
  run: string,
  resources: Declared[],
  { store }: Ports,
): Promise<void> {
  if (resources.some(literalsOf)) await store.remove(STORED.secrets(run));
}

/**
 * Removes the secrets of the runs that were aborted. `isNeeded` spares those whose resources are
 * still being worked on.
 */
export async function forgetAbandonedSecrets(
  isNeeded: (run: string) => boolean,
  { store, engine }: Ports,
): Promise<void> {
  for (const run of await store.list(FOLDERS.secrets)) {
    const kept = isNeeded(run) ? undefined : await store.get(STORED.secrets(run));
    if (kept && !(await engine.isRunning(kept.execution))) await store.remove(STORED.secrets(run));
  }
}
