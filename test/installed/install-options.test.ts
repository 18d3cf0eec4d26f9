import { expect, it } from "vitest";
import { flagsOf, mergeOptions } from "../../cli/commands/install/options.ts";

const earlier = { secrets: ["a", "b"], manageVpcs: true, quietSeconds: 30 };

it("keeps every earlier option, and adds to lists", () => {
  expect(mergeOptions(earlier, { secret: ["b", "c"], sweepMinutes: "0" })).toEqual({
    ...earlier,
    secrets: ["a", "b", "c"],
    sweepMinutes: 0,
  });
});

it("drops only what is named", () => {
  const options = mergeOptions(earlier, {
    unset: ["secret=a", "quiet-seconds"],
    manageVpcs: false,
  });
  expect(flagsOf(options)).toEqual(["--secret b", "--no-manage-vpcs"]);
  expect(mergeOptions(earlier, { unset: ["all"], secret: ["c"] })).toEqual({ secrets: ["c"] });
});

it.each([
  [{ unset: ["secret=c"] }, "--secret does not have the value c"],
  [{ unset: ["secrets"] }, "no option"],
  [{ quietSeconds: "" }, "--quiet-seconds must be a whole number"],
  [
    { deployPolicy: ["AdministratorAccess"] },
    "--deploy-policy must be the ARN of a managed policy",
  ],
  [{ forwarding: ["eu-west-1"] }, "--forwarding must be ACCOUNT/REGION"],
  [{ azureSecret: "azure" }, "--azure-tenant is needed"],
])("refuses %j", (flags, message) => expect(() => mergeOptions(earlier, flags)).toThrow(message));
