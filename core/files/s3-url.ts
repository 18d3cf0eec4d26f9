export interface S3Location {
  bucket: string;
  key: string;
  region?: string;
  version?: string;
}

const HOST =
  /^(?:(.+)\.)?s3(?:[.-](?:dualstack\.)?([a-z]{2,4}(?:-[a-z]+)+-\d+))?\.amazonaws\.com(?:\.cn)?$/;

export function isUrl(location: string): boolean {
  return /^[a-z][a-z0-9]+:\/\//i.test(location);
}

/** Reads `s3://BUCKET/KEY` and both HTTPS forms, each with an optional `?versionId=`. */
export function parseS3Url(location: string): S3Location | undefined {
  const plain = /^s3:\/\/([^/]+)\/(.+?)(?:\?versionId=([^?]+))?$/is.exec(location);
  if (plain) return { bucket: plain[1]!, key: plain[2]!, version: plain[3] };
  const url = /^https?:/i.test(location) ? URL.parse(location) : null;
  const host = url && HOST.exec(url.hostname);
  if (!host) return undefined;
  // S3 reads a plus in a path as a space.
  const path =
    new URLSearchParams(`path=${url.pathname.slice(1).replaceAll("&", "%26")}`).get("path") ?? "";
  const [bucket = "", ...key] = host[1] ? [host[1], path] : path.split("/");
  return key.join("")
    ? {
        bucket,
        key: key.join("/"),
        region: host[2],
        version: url.searchParams.get("versionId") ?? undefined,
      }
    : undefined;
}

/** The form that CloudFormation takes. */
export function httpsUrlOf({ bucket, key, region, version }: S3Location): string {
  const host = region
    ? `s3.${region}.amazonaws.com${region.startsWith("cn-") ? ".cn" : ""}`
    : "s3.amazonaws.com";
  const path = key.split("/").map(encodeURIComponent).join("/");
  const query = version ? `?versionId=${encodeURIComponent(version)}` : "";
  // A bucket with a dot in its name does not match the wildcard certificate.
  return bucket.includes(".")
    ? `https://${host}/${bucket}/${path}${query}`
    : `https://${bucket}.${host}/${path}${query}`;
}
