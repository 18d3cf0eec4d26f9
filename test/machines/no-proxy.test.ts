import { expect, it } from "vitest";
import { proxyFor } from "../../adapters/network/proxy.ts";

it.each([
  ["", true],
  ["*", false],
  ["example.test", false],
  [".example.test", false],
  ["*.example.test", false],
  ["other.test, API.Example.Test", false],
  ["api.example.test:443", false],
  ["api.example.test:8443", true],
  ["ample.test", true],
])("with NO_PROXY=%s, api.example.test goes through the proxy: %s", (NO_PROXY, expected) => {
  const env = { HTTPS_PROXY: "127.0.0.1:9", NO_PROXY };
  expect(proxyFor(new URL("https://api.example.test"), env) !== undefined).toBe(expected);
});
