import type { ResourceType, TagSpecification } from "@aws-sdk/client-ec2";
import { isMap } from "../../core/basics/digest.ts";
import type { Change, PropertyChange } from "../../core/results/results.ts";
import type { ActionName, InputOf } from "./calls.ts";
import type { TagEdits } from "./desired.ts";
import { MARKS_TAG, NAME_TAG, nameOf, owningStack, type Part } from "./network.ts";

/** Stands for a task, and for the id of what it will make. */
export interface Pending {
  task: string;
}

/** The id of a part that exists, or of one that will. */
export type Ref = string | Pending;

type WithRefs<T> = string extends T
  ? T | Pending
  : T extends object
    ? { [K in keyof T]: WithRefs<T[K]> }
    : T;

export const TYPES = {
  vpc: "AWS::EC2::VPC",
  block: "AWS::EC2::VPCCidrBlock",
  subnet: "AWS::EC2::Subnet",
  gateway: "AWS::EC2::InternetGateway",
  nat: "AWS::EC2::NatGateway",
  address: "AWS::EC2::EIP",
  table: "AWS::EC2::RouteTable",
  route: "AWS::EC2::Route",
  association: "AWS::EC2::SubnetRouteTableAssociation",
} as const;

/** The part that a task works on, as changes and causes name it. */
export type Subject = Pick<Change, "path" | "type" | "id" | "aliases">;

/** One EC2 call or, without `action`, a wait for work that EC2 has already begun. */
export interface Task {
  key: string;
  subject: Subject;
  action?: ActionName;
  input?: object;
  /** The keys of the tasks that must be done first. */
  after: string[];
  /**
   * It takes something away. Unless a building task needs it gone, it runs only once all building
   * is done.
   */
  removes: boolean;
}

/**
 * Collects the tasks that lead to the desired network, and the changes that tell a person about
 * them.
 */
export class Worklist {
  readonly tasks: Task[] = [];
  readonly changes: Change[] = [];
  readonly warnings: string[] = [];
  /** Marks of the declared tags that the parts themselves do not record, for the ledger. */
  readonly marks: string[] = [];
  readonly #keys = new Set<string>();

  /** The task runs after those in `after`, and after any whose ids its input needs. */
  call<Action extends ActionName>(
    subject: Subject,
    action: Action,
    input: WithRefs<InputOf<Action>>,
    after: (Ref | undefined)[] = [],
  ): Pending {
    const removes = /^(Delete(?!Tags)|Detach|Disassociate|Release)/.test(action);
    return this.#add({
      subject,
      action,
      input: input as object,
      after: tasksIn([input, after]),
      removes,
    });
  }

  await(subject: Subject, state: "ready" | "gone"): Pending {
    return this.#add({ subject, after: [], removes: state === "gone" });
  }

  show(subject: Subject, action: Change["action"], more: Partial<Change> = {}): void {
    this.changes.push({ action, ...subject, ...more });
  }

  lose(subject: Subject, action: Change["action"] = "remove", more: Partial<Change> = {}): void {
    this.show(subject, action, { destructive: true, ...more });
  }

  /** Lists the properties that differ, if any do. */
  modify(subject: Subject, properties: PropertyChange[]): void {
    if (properties.length > 0) this.show(subject, "modify", { properties });
  }

  /** Merges the edits into a part's tags, and returns what differs. */
  retag(subject: Subject, id: Ref, tags: Part["tags"], edits: TagEdits): PropertyChange[] {
    const current = new Map(Object.entries(tags));
    const differing = Object.entries(edits).filter(
      ([key, value]) => (current.get(key) ?? null) !== value,
    );
    const set = differing.flatMap(([Key, Value]) => (Value === null ? [] : [{ Key, Value }]));
    const unset = differing.flatMap(([Key, Value]) => (Value === null ? [{ Key }] : []));
    const write = (Tags: typeof set, after?: Pending): Pending | undefined =>
      Tags.length > 0
        ? this.call(subject, "CreateTags", { Resources: [id], Tags }, [after])
        : undefined;
    // A part must never be without a name to be found by, so ours is written before Name is
    // removed.
    const first = unset.some(({ Key }) => Key === "Name")
      ? set.filter(({ Key }) => Key === NAME_TAG)
      : [];
    const rest = set.filter((tag) => !first.includes(tag));
    const named = write(first);
    // EC2 reads an empty list as "every tag".
    const removed =
      unset.length > 0
        ? this.call(subject, "DeleteTags", { Resources: [id], Tags: unset }, [named])
        : undefined;
    // Removing comes first to make room, and so that a run that dies in between has not dropped the
    // mark of a tag that is to go.
    write(rest, removed);
    const shown = differing.filter(([key]) => key !== MARKS_TAG);
    return shown.map(([key, value]) => ({
      path: `tags.${key}`,
      before: current.get(key),
      after: value ?? undefined,
    }));
  }

  /** Whether a stack owns a part that a list leaves out. It then stays, with a warning. */
  spares(part: Part): boolean {
    const stack = owningStack(part);
    if (stack)
      this.warnings.push(
        `${part.id} is not in the manifest, but stays: the stack ${stack} owns it.`,
      );
    return stack !== undefined;
  }

  #add(task: Omit<Task, "key">): Pending {
    let key = `${task.action ?? "Await"} ${task.subject.path}`;
    while (this.#keys.has(key)) key += "+";
    this.#keys.add(key);
    this.tasks.push({ key, ...task });
    return { task: key };
  }
}

export function isPending(value: unknown): value is Pending {
  return isMap(value) && typeof value.task === "string";
}

function tasksIn(value: unknown): string[] {
  if (isPending(value)) return [value.task];
  return typeof value === "object" && value !== null ? Object.values(value).flatMap(tasksIn) : [];
}

/**
 * The subject for a deployed part. `allowDestroy` may also call it by its id, or by the `others`.
 */
export function subjectOf(
  section: string,
  type: string,
  part: Part,
  ...others: (string | undefined)[]
): Subject {
  const names = [...new Set([nameOf(part), ...others, part.id])].filter(
    (name) => name !== undefined,
  );
  const paths = names.map((name) => `${section}/${name}`);
  return { path: paths[0]!, type, id: part.id, aliases: [...names, ...paths.slice(1)] };
}

/** Tags for a create call, so that a part is never without them. */
export function tagged(
  type: ResourceType,
  tags: Record<string, Ref | null | undefined>,
): WithRefs<TagSpecification>[] | undefined {
  const list = Object.entries(tags).flatMap(([Key, Value]) =>
    Value === null || Value === undefined ? [] : [{ Key, Value }],
  );
  return list.length > 0 ? [{ ResourceType: type, Tags: list }] : undefined;
}

/** The properties of a part that is to be added. */
export function given(properties: Record<string, unknown>): Pick<Change, "properties"> {
  return {
    properties: Object.entries(properties).flatMap(([path, after]) =>
      after === undefined ? [] : [{ path, after }],
    ),
  };
}
