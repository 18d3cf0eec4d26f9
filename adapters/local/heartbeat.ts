import { randomBytes } from "node:crypto";
import { existsSync, mkdirSync, rmSync, statSync, writeFileSync } from "node:fs";
import { hostname } from "node:os";
import { join } from "node:path";
import { digest } from "../../core/basics/digest.ts";

const BEAT_MS = 10_000;
const SILENCE_MS = 60_000;

export interface Heartbeat {
  id: string;
  /** Whether the process that ran an execution is alive. */
  isAlive(execution: string): boolean;
  stop(): void;
}

/**
 * Lets the processes that share a ledger see each other. On one machine a dead process shows at
 * once. The heartbeat covers a process id that was given out again, and a ledger that came from
 * another machine.
 */
export function startHeartbeat(home: string): Heartbeat {
  const folder = join(home, "processes");
  const machine = digest(hostname(), 8);
  const id = `${machine}-${process.pid}-${randomBytes(4).toString("hex")}`;
  const beat = (): void => {
    mkdirSync(folder, { recursive: true });
    writeFileSync(join(folder, id), "");
  };
  beat();
  if (!existsSync(join(home, ".gitignore"))) writeFileSync(join(home, ".gitignore"), "*\n");
  const timer = setInterval(() => ifPossible(beat), BEAT_MS).unref();
  return {
    id,
    isAlive(execution) {
      const [other = "", host, pid] = /^([0-9a-f]+)-(\d+)-[0-9a-f]+(?=:)/.exec(execution) ?? [];
      if (!other) return false;
      const heard = statSync(join(folder, other), { throwIfNoEntry: false })?.mtimeMs ?? 0;
      const alive = Date.now() - heard < SILENCE_MS && (host !== machine || exists(Number(pid)));
      if (!alive) ifPossible(() => rmSync(join(folder, other)));
      return alive;
    },
    stop() {
      clearInterval(timer);
      ifPossible(() => rmSync(join(folder, id)));
    },
  };
}

function ifPossible(write: () => void): void {
  try {
    write();
  } catch {
    // A disk that has filled up must not end a deployment. The ledger's next write reports it.
  }
}

function exists(pid: number): boolean {
  try {
    return process.kill(pid, 0);
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === "EPERM";
  }
}
