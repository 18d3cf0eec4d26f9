import { ServiceError } from "../wire.ts";

export const NO_UPDATES = "No updates are to be performed.";
export const NO_CHANGES =
  "The submitted information didn't contain changes. Submit different information to create a change set.";

export function invalid(message: string): ServiceError {
  return new ServiceError("ValidationError", message);
}

export function constraint(field: string, value: unknown, rule: string): ServiceError {
  const subject = `Value '${String(value)}' at '${field}'`;
  return invalid(
    `1 validation error detected: ${subject} failed to satisfy constraint: Member must ${rule}`,
  );
}

export function exclusive<Input extends object>(
  input: Input,
  ...names: (keyof Input & string)[]
): void {
  const given = names.filter(
    (name) =>
      input[name] !== undefined && !(name.startsWith("UsePrevious") && input[name] === false),
  );
  if (given.length > 1) throw invalid(`You cannot specify both ${given[0]} and ${given[1]}.`);
}

export function checkName(field: string, name = ""): string {
  if (name.length > 128) throw constraint(field, name, "have length less than or equal to 128");
  if (/^[a-zA-Z][-a-zA-Z0-9]*$/.test(name)) return name;
  throw constraint(field, name, "satisfy regular expression pattern: [a-zA-Z][-a-zA-Z0-9]*");
}

/** What the API would have refused becomes a status reason once an operation is under way. */
export function reasonOf(error: unknown): string {
  if (error instanceof ServiceError) return error.message;
  throw error;
}
