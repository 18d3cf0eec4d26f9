import { defineHandler } from "../adapters/handler.ts";
import { describe } from "../orchestrator/describe.ts";

export const handler = defineHandler(describe);
