import { CANNOT_WRITE, refusal } from "../../core/basics/errors.ts";

/** Turns the file system's errors in one folder into refusals, which no step retries. */
export class Disk {
  /** What went wrong first, if anything has. */
  fault: string | undefined;
  readonly #folder: string;

  constructor(folder: string) {
    this.#folder = folder;
  }

  use<Value>(work: () => Value): Value {
    try {
      return work();
    } catch (error) {
      const { code = "", message } = error as NodeJS.ErrnoException;
      if (!/^E[A-Z]+$/.test(code)) throw error;
      const fault = `${this.#folder} cannot be used: ${message.split(", ")[0]}`;
      this.fault ??= fault;
      throw refusal(
        CANNOT_WRITE,
        fault,
        "The locks and the history are kept there. Free some space, or use a checkout that you can write to.",
      );
    }
  }
}
