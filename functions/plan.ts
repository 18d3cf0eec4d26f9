import { defineHandler } from "../adapters/handler.ts";
import { plan } from "../orchestrator/deploy/plan.ts";

export const handler = defineHandler(plan);
