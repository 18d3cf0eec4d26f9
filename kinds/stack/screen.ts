import type { Cause } from "../../core/basics/errors.ts";
import { withKnownWordsOnly, wordsIn } from "../../core/secrets/reasons.ts";
import { MASK } from "../../core/secrets/redact.ts";
import { clientOf } from "./api.ts";
import { recentlyInvolvedSecret } from "./events.ts";
import { textsIn } from "./expressions.ts";
import { declaredFamily, declaredFlow, hasSecretParameters, readFamily } from "./families.ts";
import { refersToSecret, SecretFlow, type Family } from "./secret-flow.ts";
import { hasSucceeded, phaseOf } from "./statuses.ts";
import type { Deployed, Hidden, StackContext } from "./types.ts";

/** What a template hides, in a form that outlasts the update that replaces it. */
export function hiddenBy(flow: SecretFlow): Hidden | undefined {
  const { logicalIds } = flow;
  if (!flow.any) return undefined;
  return {
    ids: logicalIds.filter((id) => flow.hidesId(id)),
    reasons: logicalIds.filter((id) => flow.takesSecret(id)),
  };
}

/** For a stack whose secret came with a template that is gone, so that any reason may quote it. */
const ALL_REASONS: Hidden = { ids: [], reasons: "all" };

/** All that templates say in the open. The default of a NoEcho parameter is a secret. */
function publicTexts({ template, children = {} }: Family): string[] {
  const parameters = Object.entries(template?.parameters ?? {});
  return [
    ...textsIn({ ...template?.root, Parameters: undefined }),
    ...parameters.flatMap(([name, declared]) =>
      declared.noEcho ? [name] : [name, declared.default ?? ""],
    ),
    ...Object.values(children).flatMap(publicTexts),
  ];
}

/** Hides the physical ids, and the words of reasons, that may hold a secret of one stack. */
export class Screen {
  readonly #flows: SecretFlow[];
  readonly #earlier: Hidden | undefined;
  readonly #texts: (() => string[]) | undefined;
  #words: Set<string> | undefined;

  /** `texts` gives what anyone may read. Without it, reasons are shown whole. */
  constructor(
    flows: SecretFlow[],
    earlier: Hidden | undefined,
    texts: (() => string[]) | undefined,
  ) {
    this.#flows = flows;
    this.#earlier = earlier;
    this.#texts = texts;
  }

  static of(family: Family, flow: SecretFlow, stack: Deployed, hadSecret: boolean): Screen {
    return new Screen([flow], hadSecret ? ALL_REASONS : undefined, () => [
      stack.name,
      ...publicTexts(family),
      ...plainValues(stack.parameters, [flow]),
    ]);
  }

  id<Id extends string | undefined>(logicalId: string | undefined = "", id: Id): Id | string {
    const hidden =
      this.#earlier?.ids.includes(logicalId) || this.#flows.some((flow) => flow.hidesId(logicalId));
    return id && hidden ? MASK : id;
  }

  /** Without a logical id, it is said of the stack as a whole. */
  reason<Reason extends string | undefined>(
    logicalId: string | undefined,
    reason: Reason,
  ): Reason | string {
    const { reasons = [] } = this.#earlier ?? {};
    const quotes =
      logicalId === undefined
        ? this.#earlier !== undefined || this.#flows.some(({ any }) => any)
        : reasons === "all" ||
          reasons.includes(logicalId) ||
          this.#flows.some((flow) => flow.takesSecret(logicalId));
    return reason && quotes && this.#texts
      ? withKnownWordsOnly(reason, (this.#words ??= wordsIn(this.#texts())))
      : reason;
  }

  causes(causes: Cause[]): Cause[] {
    return causes.map((cause) => ({
      ...cause,
      reason: this.reason(cause.path.split("/")[1], cause.reason),
    }));
  }
}

function plainValues(values: Record<string, unknown> = {}, flows: SecretFlow[]): string[] {
  return textsIn(
    Object.entries(values).filter(
      ([name]) => !flows.some(({ parameters }) => parameters.has(name)),
    ),
  );
}

/**
 * The screen for what is said during a run. After a success it reads the deployed templates only if
 * there is a sign of a secret.
 */
export async function screenOf(context: StackContext, stack?: Deployed): Promise<Screen> {
  const { source, spec, place, stepState } = context;
  const client = clientOf(context);
  const creating = (stepState?.operation?.verb ?? stepState?.step) === "create";
  const mayHideMore =
    stack &&
    !creating &&
    (!hasSucceeded(stack.status) || (!stepState?.hidden && hasSecretParameters(stack)));
  const deployed =
    mayHideMore && stack.status !== "REVIEW_IN_PROGRESS" && (await readFamily(client, stack));
  const isStuck = stack !== undefined && phaseOf(stack.status).endsWith("stuck");
  const families = [
    ...(source.template ? [declaredFamily(source.template)] : []),
    ...(deployed ? [deployed] : []),
  ];
  const flows = [
    ...(source.template ? [declaredFlow(context)] : []),
    ...(deployed ? [new SecretFlow(deployed)] : []),
  ];
  const texts = (): string[] => [
    place.name,
    ...families.flatMap(publicTexts),
    ...plainValues(spec.parameters, flows),
    ...plainValues(stack?.parameters, flows),
  ];
  // A new stack has no secrets but those that this run sends, and the lifecycle masks those by
  // their values.
  const allSent = [...(flows[0]?.parameters ?? [])].every((name) => spec.parameters?.[name]);
  const reshapes = /Split|Base64/.test(JSON.stringify(source.template));
  const exact =
    creating &&
    allSent &&
    !reshapes &&
    !source.moves &&
    !refersToSecret([source.template, spec.parameters]);
  // What blocks a stuck stack may be left from an earlier operation, with a template that is
  // neither declared nor deployed.
  const unknownSecret =
    isStuck && !flows.some(({ any }) => any) && (await recentlyInvolvedSecret(client, stack.id));
  return new Screen(
    flows,
    unknownSecret ? { ...ALL_REASONS, ids: stepState?.hidden?.ids ?? [] } : stepState?.hidden,
    exact ? undefined : texts,
  );
}
