import { assertOnlyDeclared } from "../../../core/policy/graph.ts";
import { assertVariablesSet } from "../../../core/policy/unset-variables.ts";
import { EXIT } from "../../../core/results/results.ts";
import type { Action } from "../../command.ts";
import { awsFor } from "../../engines/runner.ts";
import { manifestPath, NO_CLOUD, readManifest } from "../../project.ts";
import { count, printJson, printLines } from "../../render/style.ts";

export const validate: Action<{ only?: string[] }> = async (given, flags, host) => {
  const path = manifestPath(given, host);
  const resources = await readManifest(path, awsFor(flags, host), flags, host, { cloud: NO_CLOUD });
  assertOnlyDeclared(flags.only ?? [], resources);
  assertVariablesSet(resources, flags);
  const shown = resources.map(({ key, spec }) => [key, { kind: spec.kind, name: spec.name }]);
  if (flags.json)
    printJson({ ok: true, resources: Object.fromEntries(shown) as object }, host.stdout);
  else printLines([`${path} is valid: ${count(resources.length, "resource")}.`], host.stdout);
  return EXIT.done;
};
