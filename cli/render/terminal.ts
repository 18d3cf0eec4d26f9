import type { Host } from "../host.ts";
import { styleFor } from "./style.ts";

/** Standard error, shared by the live display, notices and questions. */
export class Terminal {
  /** The block of progress that is on the screen. It is erased before anything else is written. */
  live: { clear(): void } | undefined;
  isAsking = false;
  readonly #host: Host;

  constructor(host: Host) {
    this.#host = host;
  }

  get canAsk(): boolean {
    return this.#host.stdin.isTTY === true && this.#host.stderr.isTTY === true;
  }

  /** Writes a line that has been through a `Style`. */
  line(text: string): void {
    this.live?.clear();
    this.#host.stderr.write(`${text}\n`);
  }

  say(notice: string): void {
    this.line(styleFor(this.#host.stderr, this.#host.env)(notice, "yellow"));
  }

  /** Ctrl-C and the end of the input give an empty answer. */
  async ask(question: string): Promise<string> {
    const { stdin, stderr, env, interrupt } = this.#host;
    const { createInterface } = await import("node:readline/promises");
    this.isAsking = true;
    this.live?.clear();
    const lines = createInterface({ input: stdin, output: stderr });
    const answer = await Promise.race([
      lines.question(styleFor(stderr, env)(question), { signal: interrupt }).catch(() => ""),
      new Promise<string>((resolve) => lines.once("close", () => resolve(""))),
    ]);
    lines.close();
    this.isAsking = false;
    return answer;
  }
}
