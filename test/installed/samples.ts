import { readdirSync, readFileSync } from "node:fs";
import { basename, join } from "node:path";
import { ROOT } from "./build.ts";

/** The samples in one folder of events/samples, by name. */
export function samples(folder: "in" | "out" | "start") {
  const path = join(ROOT, "events/samples", folder);
  return Object.fromEntries(
    readdirSync(path).map((file) => [
      basename(file, ".json"),
      JSON.parse(readFileSync(join(path, file), "utf8")),
    ]),
  );
}
