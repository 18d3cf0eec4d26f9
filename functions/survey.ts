import { defineHandler } from "../adapters/handler.ts";
import { loadRollout } from "../orchestrator/rollout/load-rollout.ts";

export const handler = defineHandler(loadRollout);
