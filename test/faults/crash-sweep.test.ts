import { describe, expect, it } from "vitest";
import { sweep } from "./crash-sweep.ts";

const SORTS = [
  ["stack", "aws UpdateStack"],
  ["stack with data", "aws ExecuteChangeSet"],
  ["guarded stack", "aws UpdateStack"],
  ["vpc", "aws CreateTags"],
  ["azure", "azure PUT edge"],
];
const PORTS = ["ledger put", "store put", "engine start", "wakeups wake", "publisher publish"];

describe.each(SORTS)(
  "with a fault at each outside call in turn, a rollout of one %s",
  (sort, update) => {
    const stories = [
      "create",
      "update",
      "failure",
      "delete",
      ...(sort === "stack" ? [] : ["unapproved loss"]),
    ];

    it.each(stories)("ends right or is put right: %s", { timeout: 180_000 }, async (story) => {
      const { calls, found } = await sweep(sort, story);
      expect(found).toEqual([]);
      const expected = story === "update" || story === "failure" ? [...PORTS, update] : PORTS;
      expect(calls.map(({ name }) => name)).toEqual(expect.arrayContaining(expected));
    });
  },
);
