import { defineHandler } from "../adapters/handler.ts";
import { dispatch } from "../orchestrator/rollout/dispatch.ts";

export const handler = defineHandler(dispatch);
