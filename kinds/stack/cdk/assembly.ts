import { existsSync } from "node:fs";
import { join } from "node:path";
import { CloudAssembly, type CloudFormationStackArtifact } from "@aws-cdk/cloud-assembly-api";
import { badInput, failureOf } from "../../../core/basics/errors.ts";
import { suggest } from "../../../core/manifest/spellings.ts";

export type CdkStack = CloudFormationStackArtifact;

/** `at` starts each message. */
export function openAssembly(folder: string, at: string): CloudAssembly {
  if (!existsSync(join(folder, "manifest.json")))
    throw badInput(
      "NoSuchFile",
      `${at}: there is no cloud assembly there`,
      "Run `cdk synth` first.",
    );
  let assembly: CloudAssembly;
  let missing: string[];
  try {
    assembly = new CloudAssembly(folder);
    missing = missingContextIn(assembly);
  } catch (error) {
    const { message } = failureOf(error);
    const hint = /schema version mismatch/.test(message)
      ? "Upgrade Stackhand."
      : "Run `cdk synth` again.";
    throw badInput(
      "BadAssembly",
      `${at}: the cloud assembly cannot be read: ${message.split("\n")[0]}`,
      hint,
    );
  }
  // The templates then hold made-up values, such as the id vpc-12345.
  if (missing.length > 0)
    throw badInput(
      "MissingContext",
      `${at}: the app was synthesised without the context ${missing.join(", ")}`,
      "Run `cdk synth` with credentials for those accounts, and commit cdk.context.json.",
    );
  return assembly;
}

function missingContextIn({ manifest, nestedAssemblies }: CloudAssembly): string[] {
  const below = nestedAssemblies.flatMap(({ nestedAssembly }) => missingContextIn(nestedAssembly));
  return [...new Set([...(manifest.missing ?? []).map(({ key }) => key), ...below])];
}

/** Its path in the app, such as `Prod/Api`. A dot would end the key in a `$output`. */
export function keyOf({ displayName, stackName }: CdkStack): string {
  return displayName.replace(` (${stackName})`, "").replaceAll(".", "-");
}

/**
 * The stacks that the patterns name, those of stages included. An empty one is left out, as
 * `cdk deploy` does.
 */
export function chosenStacks(
  assembly: CloudAssembly,
  patterns: string[] | undefined,
  at: string,
): CdkStack[] {
  const all = assembly.stacksRecursively;
  const chosen = (patterns ?? ["*"]).flatMap((pattern) => {
    const escaped = pattern
      .replaceAll(".", "-")
      .split(/\*+/)
      .map((part) => part.replace(/[^\w]/g, "\\$&"));
    const matching = all.filter((stack) =>
      new RegExp(`^${escaped.join(".*")}$`).test(keyOf(stack)),
    );
    if (matching.length > 0) return matching;
    throw badInput(
      "UnknownReference",
      `${at}: the app has no stack "${pattern}"`,
      suggest(pattern, all.map(keyOf)),
    );
  });
  const hasResources = ({ template }: CdkStack): boolean =>
    Object.keys((template as { Resources?: object }).Resources ?? {}).length > 0;
  return all.filter((stack) => chosen.includes(stack) && hasResources(stack));
}

/** Refuses a stack that `cdk deploy` would refuse too, or would deploy in a way that we cannot. */
export function assertDeployable(stack: CdkStack, at: string): void {
  const errors = stack.messages.filter(({ level }) => String(level) === "error");
  if (errors.length > 0) {
    const said = errors.map(({ id, entry }) => `${id}: ${JSON.stringify(entry.data)}`);
    throw badInput(
      "BadAssembly",
      `${at}: the app reports errors: ${said.join("; ")}`,
      "Correct them, and run `cdk synth` again.",
    );
  }
  if (stack.assets.length > 0)
    throw badInput(
      "BadAssembly",
      `${at}: ${keyOf(stack)} has assets of the legacy synthesizer`,
      "Use the default synthesizer.",
    );
}
