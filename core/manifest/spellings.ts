import { closest, distance } from "fastest-levenshtein";

/**
 * What Ansible and Terraform call our fields, where a change of case and underscores does not give
 * ours.
 */
const FOREIGN: Record<string, string[]> = {
  name: ["stackname", "deploymentname"],
  template: ["templateurl", "templateformat", "templatefile"],
  parameters: ["templateparameters", "usepreviousvalue"],
  stackPolicy: ["stackpolicybody", "policybody", "policyurl"],
  stackPolicyDuringUpdate: ["stackpolicyonupdatebody"],
  onCreateFailure: ["onfailure"],
  timeoutMinutes: ["createtimeout", "timeoutinminutes", "waittimeout", "timeout"],
  roleArn: ["iamrolearn"],
  cidr: ["cidrblock"],
  id: ["vpcid"],
  az: ["availabilityzone"],
  publicIps: ["mappubliciponlaunch", "mappublic"],
  tenancy: ["instancetenancy"],
  dnsSupport: ["enablednssupport"],
  dnsHostnames: ["enablednshostnames"],
  tags: ["resourcetags"],
  destination: ["dest"],
  target: ["gw", "gatewayid"],
  resourceGroup: ["resourcegroupname"],
  mode: ["deploymentmode"],
  wait: ["waitfordeploymentcompletion"],
  resources: ["stacks"],
  kind: ["type"],
};

const bare = (name: string): string => name.toLowerCase().replace(/[-_\s]/g, "");

/** Says which of the valid names was most likely meant. */
export function suggest(given: string, valid: readonly string[]): string {
  if (valid.length === 0) return "Remove it.";
  const foreign = valid.find(
    (name) => Object.hasOwn(FOREIGN, name) && FOREIGN[name]?.includes(bare(given)),
  );
  const bared = valid.map(bare);
  const nearest = foreign ?? valid[bared.indexOf(closest(bare(given), bared))] ?? "";
  if (foreign || distance(bare(given), bare(nearest)) <= Math.max(2, given.length / 3))
    return `Did you mean "${nearest}"?`;
  return `The nearest is "${nearest}". Choose from: ${valid.slice(0, 30).join(", ")}${valid.length > 30 ? ", ..." : ""}.`;
}
