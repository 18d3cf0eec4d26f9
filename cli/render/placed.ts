import type { Result } from "../../core/results/results.ts";

/** A result of a manifest with environments, and where it belongs. */
export interface Placed {
  key: string;
  result: Result;
  environment: string;
  target?: string;
  /**
   * Its key without the environment and the target. In the bucket's runs it starts with `SOURCE:`.
   */
  name: string;
  /** What the keys of all resources of its target start with. */
  prefix: string;
}

/** Those of the results that are of an environment, in promotion order. */
export function placedOf(resources: Record<string, Result>): Placed[] {
  return Object.entries(resources).flatMap(([key, result]) => {
    if (!result.stage) return [];
    const { environment, target, resource } = result.stage;
    const place = target ? `${environment}/${target}/` : `${environment}/`;
    // Two manifests in the bucket may use the same names for different things.
    const source = key.slice(0, key.lastIndexOf(`:${place}`) + 1);
    const prefix = source + place;
    const name = source + (key.startsWith(prefix) ? key.slice(prefix.length) : resource);
    return [{ key, result, environment, target, name, prefix }];
  });
}

/** The others. A run of the bucket can hold both. */
export function unplacedOf(resources: Record<string, Result>): [string, Result][] {
  return Object.entries(resources).filter(([, { stage }]) => !stage);
}
