const PATTERNS = [
  // What AWS itself owns, such as a managed policy, has the same ARN for everyone.
  /^arn:aws[a-z-]*:[a-z0-9-]+:[a-z0-9-]*:(\d{12})?:[^\s,]+$/,
  // An image's id is a choice of version, so it counts as a value.
  /^(?!ami-)[a-z]+(-[a-z]+)*-[0-9a-f]{17}$/,
  // With any prefix, the older short form would also match `build-1a2b3c4d`.
  /^(vpc|subnet|sg|igw|rtb|acl|eni|eipalloc|vpce|pcx|vgw|vol|fs|i)-[0-9a-f]{8}$/,
  /^[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}$/,
];

/**
 * Whether a value is an ARN, or an id that AWS gave out, rather than a word that a person chose.
 */
export function isPhysicalId(value: unknown): value is string {
  return typeof value === "string" && PATTERNS.some((pattern) => pattern.test(value));
}
