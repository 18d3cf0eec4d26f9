import { loopbackEnvironment } from "./environment.ts";

const safe = loopbackEnvironment();
for (const name of Object.keys(process.env)) if (!(name in safe)) delete process.env[name];
Object.assign(process.env, safe);
