import * as z from "zod";
import { digest } from "../../core/basics/digest.ts";
import type { Ports } from "../../core/ports/ports.ts";
import { installationOf } from "../input/sources.ts";

/** The input of a `reconcile` execution: why it looks at the bucket. */
export const occasionSchema = z.strictObject({
  trigger: z.enum(["sweep", "upload", "change", "drift"]).optional(),
  /** For `change`: a resource's identity, or the start of several, ending in a slash. */
  identity: z.string().optional(),
});

export type Occasion = z.infer<typeof occasionSchema>;

/**
 * All events of one quiet period share an execution, through its name. That execution waits a whole period before it reads,
 * so it sees what each of them was about.
 */
export async function reconcileSoon(occasion: Occasion, ports: Ports): Promise<void> {
  const period = Math.floor(ports.clock.now() / (installationOf(ports).quietSeconds * 1000));
  await ports.engine.start("reconcile", `${occasion.trigger}-${period}-${digest(occasion, 8)}`, occasion);
}
