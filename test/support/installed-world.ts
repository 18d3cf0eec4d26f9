import { onTestFinished } from "vitest";
import { createInstallation } from "../../testkit/in-process/installation.ts";

/** An installation in this process that is closed when the test ends. */
export async function createInstalledWorld(options = {}) {
  const site = await createInstallation(options);
  onTestFinished(() => site.close());
  return Object.assign(site, {
    /** Uploads, and waits for all that this sets off. */
    async publish(files) {
      site.upload(files);
      await site.settle();
    },
    published: (type) => site.events.filter((notice) => notice.type === type),
    problems: () => site.events.flatMap((notice) => notice.problems ?? []),
    deploys: () =>
      [...site.engine.executions.values()].filter(({ machine }) => machine === "deploy"),
  });
}
