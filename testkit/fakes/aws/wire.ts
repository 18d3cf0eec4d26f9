export interface WireRequest {
  method: string;
  /** With its query string. */
  path: string;
  /** Names are in lower case. */
  headers: Record<string, string>;
  body: Buffer;
}

export interface WireResponse {
  status: number;
  headers?: Record<string, string>;
  body?: string | Uint8Array;
}

export type Protocol = "query" | "ec2" | "json" | "rest";

export class ServiceError extends Error {
  readonly status: number;

  constructor(code: string, message: string, status = 400) {
    super(message);
    this.name = code;
    this.status = status;
  }
}

const LISTS = new Set([
  "Capabilities",
  "NotificationARNs",
  "Parameters",
  "ResourceTypes",
  "ResourcesToSkip",
  "RetainResources",
  "RollbackTriggers",
  "StackResourceDriftStatusFilters",
  "StackStatusFilter",
  "LogicalResourceIds",
  "Tags",
]);
const BOOLEANS =
  /^(Disable|Enable|UsePrevious|Include|Force|RetainExceptOnCreate|FailedEvents|ImportExisting)/;
const NUMBERS = /(InMinutes|Seconds|MaxResults)$/;

/** Turns a Query protocol form back into the input that the SDK was given. */
export function decodeQuery(body: string): Record<string, unknown> {
  const input: Record<string, unknown> = {};
  for (const [key, text] of new URLSearchParams(body)) {
    const path = key.split(".").filter((part) => part !== "member");
    let holder = input;
    path.forEach((part, depth) => {
      const name = Array.isArray(holder) ? String(Number(part) - 1) : part;
      const next = path[depth + 1];
      if (next === undefined) holder[name] = typed(part, text);
      else holder = (holder[name] ??= /^\d+$/.test(next) ? [] : {}) as Record<string, unknown>;
    });
  }
  return input;
}

function typed(name: string, text: string): unknown {
  if (LISTS.has(name) && text === "") return [];
  if (BOOLEANS.test(name)) return text === "true";
  return NUMBERS.test(name) ? Number(text) : text;
}

/** Lists become `member` elements, or repeat their own element when `flat`, as in S3. */
export function xml(name: string, value: unknown, flat = false): string {
  if (value === undefined || value === null) return "";
  if (Array.isArray(value) && flat) return value.map((item) => xml(name, item, flat)).join("");
  let inner = "";
  if (Array.isArray(value)) for (const item of value) inner += xml("member", item);
  else if (value instanceof Date) inner = value.toISOString();
  else if (typeof value === "object")
    for (const [key, item] of Object.entries(value)) inner += xml(key, item, flat);
  else
    inner = `${value as string}`.replace(
      /[<>&\r\n]/g,
      (character) => `&#${character.charCodeAt(0)};`,
    );
  return `<${name}>${inner}</${name}>`;
}

export function xmlReply(root: string, value: object, status = 200, flat = false): WireResponse {
  return { status, headers: { "content-type": "text/xml" }, body: xml(root, value, flat) };
}

export function queryReply(action: string, output: object): WireResponse {
  return xmlReply(`${action}Response`, { [`${action}Result`]: output });
}

export function jsonReply(output: object, status = 200): WireResponse {
  return {
    status,
    headers: { "content-type": "application/x-amz-json-1.1" },
    body: JSON.stringify(output),
  };
}

export function errorReply(
  protocol: Protocol,
  { name: Code, message: Message, status }: ServiceError,
): WireResponse {
  switch (protocol) {
    case "json":
      return jsonReply({ __type: Code, message: Message }, status);
    case "query":
      return xmlReply(
        "ErrorResponse",
        { Error: { Type: status < 500 ? "Sender" : "Receiver", Code, Message } },
        status,
      );
    case "ec2":
      return xmlReply("Response", { Errors: { Error: { Code, Message } } }, status);
    case "rest":
      return xmlReply("Error", { Code, Message }, status);
  }
}

export function throttled(protocol: Protocol): ServiceError {
  if (protocol === "ec2")
    return new ServiceError("RequestLimitExceeded", "Request limit exceeded.", 503);
  if (protocol === "rest")
    return new ServiceError("SlowDown", "Please reduce your request rate.", 503);
  return new ServiceError(
    protocol === "json" ? "ThrottlingException" : "Throttling",
    "Rate exceeded",
  );
}

export function denied(protocol: Protocol, caller: string, permission: string): ServiceError {
  const code = {
    query: "AccessDenied",
    rest: "AccessDenied",
    json: "AccessDeniedException",
    ec2: "UnauthorizedOperation",
  };
  const message = `User: ${caller} is not authorized to perform: ${permission}`;
  return new ServiceError(code[protocol], message, protocol === "json" ? 400 : 403);
}

export function unsupported(action: string): ServiceError {
  return new ServiceError("InvalidAction", `The fake AWS does not implement ${action}`);
}
