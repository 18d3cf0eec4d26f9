import { unzipSync } from "fflate";
import { resource } from "../stack/templates.ts";

export const STAGING = "stackhand-staging-111122223333-us-east-1";

export const lambda = (Code) => ({
  Resources: { Fn: resource("AWS::Lambda::Function", { Code }) },
});

export const propertiesOf = (world, logicalId = "Fn", stack = "app") =>
  world.cfn.stack(stack).resources[logicalId].properties;

/** The bytes behind a URL, or a map with a bucket and a key. */
export function objectAt({ aws }, location) {
  const [bucket, key] =
    typeof location === "string"
      ? /^(?:s3:\/|https:\/\/[^/]+)\/([^/]+)\/(.+)/.exec(location).slice(1)
      : Object.values(location);
  return aws.s3.buckets.get(bucket).objects.get(key)[0].body;
}

/** The text of each file in the archive there. */
export function archiveAt(world, location) {
  const files = Object.entries(unzipSync(objectAt(world, location)));
  return Object.fromEntries(files.map(([name, bytes]) => [name, Buffer.from(bytes).toString()]));
}

/** The Unix mode of each entry, from the archive's central directory. */
export function modesIn(zip) {
  const modes = {};
  for (let at = zip.readUInt32LE(zip.length - 6); zip.readUInt32LE(at) === 0x02014b50;) {
    const [name, extra, comment] = [28, 30, 32].map((field) => zip.readUInt16LE(at + field));
    modes[zip.toString("utf8", at + 46, at + 46 + name)] = zip.readUInt16LE(at + 40).toString(8);
    at += 46 + name + extra + comment;
  }
  return modes;
}
