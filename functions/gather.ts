import { defineHandler } from "../adapters/handler.ts";
import { scanBucket } from "../orchestrator/bucket/scan-bucket.ts";

export const handler = defineHandler(scanBucket);
