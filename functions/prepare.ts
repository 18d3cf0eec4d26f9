import { defineHandler } from "../adapters/handler.ts";
import { prepare } from "../orchestrator/deploy/prepare.ts";

export const handler = defineHandler(prepare);
