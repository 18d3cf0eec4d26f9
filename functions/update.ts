export { act as handler } from "../orchestrator/deploy/act.ts";
