import type { Resource } from "aws-cdk-lib";
import type { Role } from "aws-cdk-lib/aws-iam";

/**
 * The CDK adds a DependsOn for the sake of a role's separate policies. Ours are inline, so the
 * reference to the role is enough, and cfn-lint fails a template that has both.
 */
export function dependOnlyByReference(resource: Resource, role: Role): void {
  resource.node.defaultChild?.node.removeDependency(role);
}
