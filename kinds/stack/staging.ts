import { sha256 } from "../../core/basics/digest.ts";
import { badInput } from "../../core/basics/errors.ts";
import { httpsUrlOf, parseS3Url } from "../../core/files/s3-url.ts";
import { MAX_INLINE_BYTES } from "./nested.ts";
import type { StackContext, StagingBucket, TemplateTree } from "./types.ts";

function bucketFor({ ports: { installation }, place, spec }: StackContext): StagingBucket {
  if (installation && !spec.assumeRole) {
    return {
      bucket: installation.workBucket,
      region: installation.region,
      owner: installation.account,
      installed: true,
    };
  }
  return {
    bucket: `stackhand-staging-${place.account}-${place.region}`,
    region: place.region,
    owner: place.account,
    installed: false,
  };
}

/** A name under its content's hash, so that an edited child changes its parent's text too. */
function stage(
  body: string,
  { bucket, region }: StagingBucket,
  uploads: Map<string, string>,
): string {
  const key = `templates/${sha256(body)}.template`;
  const url = httpsUrlOf({ bucket, region, key });
  uploads.set(url, body);
  return url;
}

function render(
  { body, nested }: TemplateTree,
  bucket: StagingBucket,
  uploads: Map<string, string>,
): string {
  let text = body;
  for (const { range, template } of nested.toSorted((a, b) => b.range[0] - a.range[0])) {
    const url = stage(render(template, bucket, uploads), bucket, uploads);
    text = text.slice(0, range[0]) + url + text.slice(range[1]);
  }
  return text;
}

/**
 * The text that CloudFormation gets: the template as written, with the URLs of its local children
 * filled in.
 */
export function bodyOf(context: StackContext): string {
  return context.source.template
    ? render(context.source.template, bucketFor(context), new Map())
    : "";
}

/** The texts of the local children, by the URLs that stand for them. */
export function stagedTemplatesOf(context: StackContext): Map<string, string> {
  const uploads = new Map<string, string>();
  if (context.source.template) render(context.source.template, bucketFor(context), uploads);
  return uploads;
}

/** An imported template may have `?` where the deployed one has characters outside ASCII. */
export function assertSendable({ spec, at }: StackContext): void {
  if (!spec.unverifiedTemplate) return;
  const message = `${at}: this would deploy the imported template of ${spec.name}, in which a ? may stand for a lost character`;
  throw badInput(
    "UnverifiedTemplate",
    message,
    "Compare each ? in it with the source, then remove unverifiedTemplate.",
  );
}

/** Uploads what cannot be sent inline, and returns the request's template field. */
export async function templateField(
  context: StackContext,
): Promise<{ TemplateBody: string } | { TemplateURL: string }> {
  assertSendable(context);
  const { template = { body: "", nested: [] } } = context.source;
  // CloudFormation reads a URL as its caller, and another role may not read what we have read.
  const stored = context.spec.assumeRole ? undefined : parseS3Url(template.url ?? "");
  const region =
    stored && (await (await import("./upload.ts")).regionOfBucket(stored.bucket, context));
  if (stored && region) return { TemplateURL: httpsUrlOf({ ...stored, region }) };
  const bucket = bucketFor(context);
  const uploads = new Map<string, string>();
  const body = render(template, bucket, uploads);
  const field =
    Buffer.byteLength(body) > MAX_INLINE_BYTES
      ? { TemplateURL: stage(body, bucket, uploads) }
      : { TemplateBody: body };
  if (uploads.size > 0) await (await import("./upload.ts")).upload(uploads, bucket, context);
  return field;
}
