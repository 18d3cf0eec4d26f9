export interface S3Location {
  bucket: string;
  key: string;
  region?: string;
  version?: string;
}

const HOST =
  /^(?:(.+)\.)?s3(?:[.-](?:dualstack\.)?([a-z]{2,4}(?:-[a-z]+)+-\d+))?\.amazonaws\.(?:com|com\.cn|eu)$/;

export function isUrl(location: string): boolean {
  return /^[a-z][a-z0-9]+:\/\//i.test(location);
}

export function isWebUrl(location: string): boolean {
  return /^https:\/\//i.test(location) && URL.canParse(location) && !parseS3Url(location);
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

/**
 * The form that CloudFormation takes. The host names the region, since the one without serves only
 * the older ones. The bucket is in the path, where a dot in its name does no harm.
 */
export function httpsUrlOf({
  bucket,
  key,
  region,
  version,
}: S3Location & { region: string }): string {
  const suffix = region.startsWith("cn-") ? "com.cn" : region.startsWith("eusc-") ? "eu" : "com";
  const path = key.split("/").map(encodeURIComponent).join("/");
  const query = version ? `?versionId=${encodeURIComponent(version)}` : "";
  return `https://s3.${region}.amazonaws.${suffix}/${bucket}/${path}${query}`;
}
