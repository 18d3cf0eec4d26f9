import { expect, it } from "vitest";
import { judge, lossKey } from "../../core/policy/approval.ts";
import { requestOf } from "./cases.ts";

const loss = {
  action: "remove",
  path: "Data/Table",
  type: "AWS::DynamoDB::Table",
  id: "carts",
  destructive: true,
};
const losing = { action: "update", id: "ours", changes: [loss] };
const harmless = { ...losing, changes: [] };

function verdictOf(proposal, request = {}, more = {}) {
  const facts = {
    revision: "r",
    record: { managed: "ours" },
    decided: false,
    started: false,
    approvedLosses: [],
  };
  return judge({ ...facts, proposal, request: requestOf(request), ...more });
}

it.each([
  ["a harmless change", harmless, {}, {}, undefined],
  ["a loss", losing, {}, {}, "It would destroy Data/Table."],
  ...[true, ["Data"], ["carts"], [loss.type]].map((allowDestroy) => [
    "a loss that is allowed",
    losing,
    { spec: { allowDestroy } },
    {},
    undefined,
  ]),
  [
    "a loss beside one that is allowed",
    losing,
    { spec: { allowDestroy: ["Dat"] } },
    {},
    "It would destroy Data/Table.",
  ],
  [
    "what remains of an approved loss",
    { ...losing, continues: true },
    {},
    { approvedLosses: [lossKey(loss)] },
    undefined,
  ],
  [
    "the same loss in a fresh proposal",
    losing,
    {},
    { approvedLosses: [lossKey(loss)] },
    "It would destroy Data/Table.",
  ],
  [
    "destroy",
    { ...harmless, action: "delete" },
    { options: { destroy: true } },
    {},
    "It would be deleted.",
  ],
  [
    "destroy --yes",
    { ...losing, action: "delete" },
    { options: { destroy: true, yes: true } },
    {},
    undefined,
  ],
  ["a person's takeover", harmless, {}, { record: {} }, undefined],
  [
    "the bucket's takeover",
    harmless,
    { trigger: "upload" },
    { record: {} },
    "It already exists, and Stackhand has never managed it.",
  ],
  [
    "the bucket's remaking",
    { action: "create", changes: [] },
    { trigger: "sweep" },
    { record: { existed: true } },
    "It vanished. Making it again does not bring its data back.",
  ],
])("the reason to ask approval for %s", (_, proposal, request, more, reason) => {
  expect(verdictOf(proposal, request, more).reason).toBe(reason);
});

it.each([
  [losing, {}, "given"],
  [{ ...losing, fingerprint: "changed since" }, {}, "stale"],
  [losing, { revision: "another" }, "stale"],
  [{ ...losing, changes: [loss, { ...loss, path: "Data/Queue" }] }, {}, "stale"],
])("an approval of one loss, for %j and %j, is %s", (proposal, more, approval) => {
  const options = { approve: [verdictOf(losing).planId] };
  expect(verdictOf(proposal, { options }, more).approval).toBe(approval);
});
