// oxlint-disable-next-line typescript/no-explicit-any -- templates and resources are JSON of any shape
export type Json = any;

export interface Answer {
  status: number;
  body?: Json;
  /** A body that is not JSON. */
  text?: string;
  headers?: Record<string, string>;
}

/** An error as Resource Manager sends it. Thrown anywhere in the fake, it becomes the answer. */
export class ArmError extends Error {
  readonly status: number;
  readonly body: Json;

  constructor(status: number, code: string, message: string, details?: Json[]) {
    super(message);
    this.status = status;
    this.body = { code, message, ...(details && { details }) };
  }
}

export function invalidTemplate(message: string): ArmError {
  return new ArmError(
    400,
    "InvalidTemplate",
    `Deployment template validation failed: '${message}'.`,
  );
}

export function checkTags(tags: Record<string, string> = {}): void {
  if (Object.keys(tags).length > 50)
    throw new ArmError(400, "InvalidTagCount", "There are more than 50 tags.");
  if (Object.values(tags).some((value) => value.length > 256)) {
    throw new ArmError(400, "InvalidTagValueLength", "A tag value is longer than 256 characters.");
  }
}

export const lower = (text: string): string => text.toLowerCase();

export function pick(map: Json, name: string): Json {
  return Object.entries(map ?? {}).find(([key]) => lower(key) === lower(name))?.[1];
}

export function isUnder(id: string, parent: string): boolean {
  return lower(id).startsWith(`${lower(parent)}/`);
}

export const GROUP_TYPE = "Microsoft.Resources/resourceGroups";

export function idOf(scopeId: string, type: string, name: string): string {
  if (lower(type) === lower(GROUP_TYPE)) return `${scopeId}/resourceGroups/${name}`;
  const [namespace, ...types] = type.split("/").filter(Boolean);
  const names = name.split("/");
  if (names.length !== types.length)
    throw invalidTemplate(`The name '${name}' does not fit the type '${type}'`);
  return `${scopeId}/providers/${namespace}/${types.map((part, index) => `${part}/${names[index]}`).join("/")}`;
}

export function typeOf(id: string): string {
  if (!/\/providers\//i.test(id)) return GROUP_TYPE;
  const [namespace, ...rest] = (id.split(/\/providers\//i).at(-1) ?? "").split("/");
  return [namespace, ...rest.filter((_, index) => index % 2 === 0)].join("/");
}

export function nameOf(id: string): string {
  return id.split("/").at(-1)!;
}

export function groupIdOf(id: string): string {
  return id.split("/").slice(0, 5).join("/");
}

export function isInGroup(id: string): boolean {
  return /^\/subscriptions\/[^/]+\/resourceGroups\//i.test(id);
}

/** The group, subscription or management group that an id is, or is in. */
export function scopeOf(id: string): string {
  const parts = id.split("/");
  return parts.slice(0, isInGroup(id) || parts[1] === "providers" ? 5 : 3).join("/");
}
