import { isMap } from "../../core/basics/digest.ts";

// A proxy or a gateway can answer in Azure's place, with a page or with nothing. The SDK turns such
// a reply into an empty object or an empty list, which would read as "there is nothing there".

type Json = Record<string, unknown>;

export interface Exchange {
  method: string;
  path: string;
  status: number;
  text: string;
  /** Resource Manager puts this header on every reply, a provider's included. */
  correlationId: string | undefined;
}

const GROUP = "/subscriptions/[^/]+/resourcegroups/[^/]+";
const DEPLOYMENT = "/providers/Microsoft\\.Resources/deployment(s|Stacks)/[^/]+";
const LISTS = `${GROUP}/resources|/providers/Microsoft\\.Resources/deployment(s|Stacks)|/deployments/[^/]+/operations`;

const hasProperty = (name: string) => (body: Json) =>
  isMap(body.properties) && body.properties[name] !== undefined;

/** What a good reply holds, by method and path. The first row that fits is used. */
const SHAPES: [request: RegExp, isWhole: (body: Json) => boolean][] = [
  [new RegExp(`^(GET|PUT) ${GROUP}$`, "i"), ({ id, location }) => Boolean(id && location)],
  [new RegExp(`^(GET|PUT) .*${DEPLOYMENT}$`, "i"), hasProperty("provisioningState")],
  [new RegExp(`^GET .*(${LISTS})$`, "i"), ({ value }) => Array.isArray(value)],
  [new RegExp(`^POST .*${DEPLOYMENT}/exportTemplate$`, "i"), ({ template }) => isMap(template)],
  [/^PATCH .*\/tags\/default$/i, ({ properties }) => isMap(properties)],
  [
    /^GET (\/subscriptions\/[^/]+)?\/providers\/[^/]+$/i,
    ({ resourceTypes }) => Array.isArray(resourceTypes),
  ],
  [
    /^GET .*\/Microsoft\.Network\/(networkInterfaces|publicIPAddresses)\/[^/]+$/i,
    ({ id }) => Boolean(id),
  ],
];

/** Resource Manager's own codes for a 404. Providers have theirs, or send no body. */
const OWN_NOT_FOUND =
  /^(ResourceGroup|Deployment(Stack(Resource)?)?|Resource|ParentResource|Subscription)NotFound$/;

/** Undefined if the text is not JSON. */
function bodyOf(text: string): Json | undefined {
  try {
    const body: unknown = text.trim() === "" ? {} : JSON.parse(text);
    return isMap(body) ? body : {};
  } catch {
    return undefined;
  }
}

/**
 * Whether a success or a 404 is one that Azure would send to this request. Other replies are never
 * taken for a verdict.
 */
export function isRecognised({ method, path, status, text, correlationId }: Exchange): boolean {
  if (status >= 400 && status !== 404) return true;
  const body = bodyOf(text);
  if (!body) return false;
  if (status === 404)
    return (
      correlationId !== undefined ||
      (isMap(body.error) && OWN_NOT_FOUND.test(String(body.error.code)))
    );
  // A write that is accepted for later has no body yet.
  if (status === 202 && method === "PATCH") return true;
  const request = `${method} ${path.replace(/\/+$/, "")}`;
  const isWhole = SHAPES.find(([pattern]) => pattern.test(request))?.[1];
  return status < 300 && (isWhole?.(body) ?? true);
}
