import { defineHandler } from "../adapters/handler.ts";
import { poll } from "../orchestrator/deploy/poll.ts";

export const handler = defineHandler(poll);
