import { expect, it } from "vitest";
import { redactor } from "../../core/secrets/redact.ts";

it.each([
  ["Hunter2_Password99", "pg://u:****@h"],
  ["Summer-2024-Winter1", "pg://u:****@h"],
  ["k8fj29dkq0s7d6", "pg://u:****@h"],
  ["shop-prod-eu1", "pg://u:shop-prod-eu1@h"],
])("an output is screened for %s only if that cannot be there by chance", (secret, shown) => {
  const result = { outputs: { Url: `pg://u:${secret}@h` }, message: `not ${secret}` };
  expect(redactor([secret])(result)).toEqual({ outputs: { Url: shown }, message: "not ****" });
});
