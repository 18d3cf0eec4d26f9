import "../../testkit/loopback-only.ts";
import { parseArgs } from "node:util";
import { simulate } from "./simulation.ts";

// npm run simulate -- --seeds N [--from K] [--trace]
const { values } = parseArgs({
  options: {
    seeds: { type: "string", default: "1000" },
    from: { type: "string", default: "1" },
    trace: { type: "boolean" },
  },
});
const [seeds, from] = [Number(values.seeds), Number(values.from)];
if (!Number.isInteger(seeds) || seeds < 1 || !Number.isInteger(from)) {
  console.error("--seeds takes a whole number above 0, and --from a whole number");
  process.exit(2);
}

const totals = {};
let failed = 0;
for (let seed = from; seed < from + seeds; seed++) {
  const { sorts, violations, tally, trace } = await simulate(seed);
  for (const [what, count] of Object.entries({
    ...tally,
    [`seeds with ${sorts.join(" and ")}`]: 1,
    calls: trace.length,
  }))
    totals[what] = (totals[what] ?? 0) + count;
  if (values.trace) console.log(trace.join("\n"));
  const [first] = violations;
  if (!first) continue;
  failed++;
  console.log(
    `seed ${seed} (${sorts.join(", ")}) at ${first.at}: ${first.promise}: ${first.detail}`,
  );
}
const { user, system } = process.cpuUsage();
console.log(
  Object.entries(totals)
    .map(([what, count]) => `${what}: ${count}`)
    .toSorted()
    .join(", "),
);
console.log(
  `${failed} of ${seeds} seeds failed, in ${process.uptime().toFixed(0)} s (${((user + system) / 1e6).toFixed(0)} s of CPU)`,
);
process.exitCode = failed > 0 ? 1 : 0;
