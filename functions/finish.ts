import { defineHandler } from "../adapters/handler.ts";
import { finish } from "../orchestrator/deploy/finish.ts";

export const handler = defineHandler(finish);
