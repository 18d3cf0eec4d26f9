import { App } from "aws-cdk-lib";
import { DEFAULT_INSTALLATION } from "../core/installation/names.ts";
import type { StackhandOptions } from "../core/installation/options.ts";
import { addStacks } from "./stacks.ts";

const app = new App();
// An object in cdk.json, and JSON text after `--context`.
const given = app.node.tryGetContext("stackhand") as string | object | undefined;
const context = (typeof given === "string" ? JSON.parse(given) : given) as
  | (StackhandOptions & { name?: string })
  | undefined;
const { name = DEFAULT_INSTALLATION, ...options } = context ?? {};
addStacks(app, name, options, {});
