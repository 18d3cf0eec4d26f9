import { Readable } from "node:stream";
import { buffer } from "node:stream/consumers";

// The SDK reads a page that it does not understand as an empty answer. A gateway's sign-in page
// would then mean "no stacks".

export const UNRECOGNISED = "UnrecognisedReply";

type Headers = Record<string, string | undefined>;

export interface Reply {
  statusCode: number;
  headers: Headers;
  body?: Readable | Uint8Array;
}

/** The answers to these are the object itself, or nothing. */
const OBJECT_CALLS = new Set(["GetObject", "HeadObject", "PutObject"]);

function isFromService(action: string, request: Headers, reply: Headers, body: string): boolean {
  if (request["x-amz-target"]) {
    const labelled =
      reply["content-type"]?.includes("x-amz-json") === true || "x-amzn-requestid" in reply;
    return (
      labelled &&
      (body === "" ? !/^(Get|Describe|List|Query)/.test(action) : /^\{.*\}$/s.test(body))
    );
  }
  if (request["content-type"]?.includes("form-urlencoded"))
    return /<(\w+Response)\b(?:.*<\/\1>|[^>]*\/>)$/s.test(body);
  if (action === "ListObjectsV2") return body.endsWith("</ListBucketResult>");
  return !reply["content-type"]?.includes("html");
}

/**
 * Throws unless a successful reply has the form that the service gives. It leaves the body for the
 * SDK to read.
 */
export async function assertRecognised(
  action: string,
  request: Headers,
  reply: Reply,
): Promise<void> {
  if (reply.statusCode >= 300) return;
  if (OBJECT_CALLS.has(action) && reply.headers.etag) return;
  if (reply.body instanceof Readable) reply.body = await buffer(reply.body);
  const text = Buffer.from(reply.body ?? []).toString();
  if (!OBJECT_CALLS.has(action) && isFromService(action, request, reply.headers, text.trim()))
    return;
  const what = `status ${reply.statusCode}, ${reply.headers["content-type"] ?? "no content type"}`;
  throw Object.assign(
    new Error(`the reply (${what}) is not from AWS, but perhaps from a proxy or a gateway`),
    { name: UNRECOGNISED },
  );
}
