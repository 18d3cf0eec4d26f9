/** Input past these is refused. Each is above what the clouds themselves take. */
export const LIMITS = {
  fileBytes: 4 * 1024 * 1024,
  nesting: 100,
  /**
   * Keys and values in one file, with all that its aliases repeat. Long text counts once for each
   * 64 characters.
   */
  values: 400_000,
  resources: 5_000,
  /** Resources times the targets of the environments that a run is about. */
  copies: 10_000,
  nestedTemplateDepth: 10,
  /** In one folder or file that a template names. */
  codeFiles: 65_535,
  codeBytes: 2 * 1024 ** 3,
};

/** What Step Functions takes, which the embedded engine enforces too. */
export const ENGINE_LIMITS = {
  payloadBytes: 262_144,
  historyEvents: 25_000,
  errorCharacters: 256,
  causeCharacters: 32_768,
};
