import type { MachineName } from "../core/ports/ports.ts";
import { deploy } from "./deploy.ts";
import { describe } from "./describe.ts";
import type { Definition } from "./language.ts";
import { reconcile } from "./reconcile.ts";
import { rollout } from "./rollout.ts";

export const MACHINES: Record<MachineName, Definition> = { deploy, rollout, describe, reconcile };
