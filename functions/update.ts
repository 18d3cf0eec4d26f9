export { act as handler } from "./lifecycle/act.ts";
