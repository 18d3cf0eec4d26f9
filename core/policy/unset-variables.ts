import { combined, type Failure } from "../basics/errors.ts";
import { isAbsent, type Declared, type Use } from "../manifest/resource.ts";
import { chosenBy } from "./graph.ts";

// Which of a run's uses of a resource an unset `$env` stands in the way of.

/** Besides its kind's scope fields, these say which resource is meant. */
const LOCATING = ["name", "account"];
/** A resource's outputs can be read without these. */
const VALUES = ["parameters", "tags"];
/** These say what to deploy. A deletion is taken to need every field that is not listed. */
const CONTENT = [
  ...VALUES,
  ...`state template templateSha256 stagingBucket templateBody templateLink parametersFile parametersLink unverifiedTemplate
  capabilities notificationArns rollbackAlarms stackPolicy stackPolicyDuringUpdate disableRollback
  onCreateFailure terminationProtection location secondaryCidrs ipv6 tenancy dnsSupport
  dnsHostnames internetGateway subnets natGateways routeTables`.split(/\s+/),
];

/** `isWhole` says that the resource's files could be read in spite of the variable. */
export function usesNeeding(field: string, scopeFields: string[], isWhole: boolean): Use[] {
  if (LOCATING.includes(field) || scopeFields.includes(field))
    return ["deploy", "read", "delete", "locate"];
  if (!CONTENT.includes(field)) return ["deploy", "read", "delete"];
  return isWhole && VALUES.includes(field) ? ["deploy"] : ["deploy", "read"];
}

/**
 * Refuses a run that would deploy or delete a resource without a variable that this needs. A
 * stand-in has the variable's place, and must never reach the cloud.
 */
export function assertVariablesSet(
  resources: Declared[],
  { only = [], destroy = false }: { only?: string[]; destroy?: boolean },
): void {
  const chosen = chosenBy(only, resources);
  const [first, ...others] = resources
    .filter((resource) => (only.length > 0 ? chosen.has(resource) : !resource.spec.suspend))
    .flatMap((resource): Failure | [] => {
      return resource.unset?.[destroy || isAbsent(resource) ? "delete" : "deploy"] ?? [];
    });
  if (first) throw combined([first, ...others]);
}
