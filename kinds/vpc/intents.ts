import type { ActionName } from "./calls.ts";
import type { Network } from "./network.ts";
import type { Task } from "./tasks.ts";

/** How long a create with no clear answer is looked for before it is sent again. */
export const UNCLEAR_PATIENCE_MS = 90_000;
/** How long reads may lag behind a create that EC2 confirmed. */
export const CONFIRMED_PATIENCE_MS = 300_000;

/** The key of the task that makes the VPC itself. */
export const CREATE_VPC = "CreateVpc vpc";

/**
 * The creates that EC2 would carry out twice. A second subnet, route or association is refused as a
 * conflict.
 */
const REPEATABLE: ReadonlySet<ActionName | undefined> = new Set<ActionName>([
  "CreateVpc",
  "CreateInternetGateway",
  "AllocateAddress",
  "CreateNatGateway",
  "CreateRouteTable",
  "AssociateVpcCidrBlock",
]);

export interface Intent {
  until: number;
  id?: string;
}

/** What outlives a run, or a step that dies. */
export interface PendingIntents {
  /** The last step that set out to write. */
  step?: string;
  /** Creates that may have happened, by task. */
  intents: Record<string, Intent>;
}

export function couldMakeTwin(task: Task): boolean {
  return REPEATABLE.has(task.action);
}

/** The intents whose parts the network does not show. */
export function unseenIn(
  network: Network,
  intents: PendingIntents["intents"] = {},
): PendingIntents["intents"] {
  const { vpc, gateway, spareGateways, tables, nats, addresses } = network;
  const parts = [...(gateway ? [gateway] : []), ...spareGateways, ...tables, ...nats, ...addresses];
  const ids = new Set<string | undefined>([
    ...parts.map(({ id }) => id),
    ...vpc.secondaryBlocks.map(({ associationId }) => associationId),
  ]);
  return Object.fromEntries(
    Object.entries(intents).filter(([key, { id }]) => key !== CREATE_VPC && !ids.has(id)),
  );
}

/**
 * Keeps the pending intents during an `act`. Intents that are opened together are saved in one
 * write.
 */
export class Journal {
  readonly #pending: PendingIntents;
  readonly #write: (pending: PendingIntents) => Promise<void>;
  #saving: Promise<void> = Promise.resolve();
  #queued = false;

  constructor(pending: PendingIntents, write: (pending: PendingIntents) => Promise<void>) {
    this.#pending = structuredClone(pending);
    this.#write = write;
  }

  /** An undefined intent says that the create surely did not happen. */
  record(task: Task, intent: Intent | undefined): void {
    if (intent) this.#pending.intents[task.key] = intent;
    else delete this.#pending.intents[task.key];
  }

  save(): Promise<void> {
    if (this.#queued) return this.#saving;
    this.#queued = true;
    this.#saving = this.#saving.then(() => {
      this.#queued = false;
      return this.#write(structuredClone(this.#pending));
    });
    return this.#saving;
  }
}
