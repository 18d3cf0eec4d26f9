import { defineHandler } from "../adapters/handler.ts";
import { finishRollout } from "../orchestrator/rollout/finish.ts";

export const handler = defineHandler(finishRollout);
