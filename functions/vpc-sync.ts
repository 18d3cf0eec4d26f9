import { defineHandler } from "../adapters/handler.ts";
import { act } from "../orchestrator/deploy/act.ts";

export const handler = defineHandler(act);
