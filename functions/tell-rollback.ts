import { defineHandler } from "../adapters/handler.ts";
import { publishRollback } from "../orchestrator/deploy/publish.ts";

export const handler = defineHandler(publishRollback);
