/** The regions that every account has. Those opened since March 2019 must be enabled. */
const ALWAYS_ENABLED =
  /^(us-(east|west)-[12]|ca-central-1|sa-east-1|eu-(west-[123]|central-1|north-1)|ap-(south-1|southeast-[12]|northeast-[123]))$/;
/** China, GovCloud and the sovereign and isolated clouds, in which nothing is opt-in. */
const OTHER_PARTITION = /^(cn|us-gov|eusc|\w+-iso\w*)-/;

export function isOptIn(region: string): boolean {
  return !ALWAYS_ENABLED.test(region) && !OTHER_PARTITION.test(region);
}

/**
 * Where to assume a role for work in an opt-in region. That region's own STS answers only if both
 * accounts have enabled it, while a session from any other regional endpoint is valid there too.
 */
export function stsRegionNear(home: string | undefined): string {
  return home && ALWAYS_ENABLED.test(home) ? home : "us-east-1";
}
