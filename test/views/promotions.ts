export const REGIONS = ["eu-west-1", "us-east-1", "us-west-2", "ap-south-1"];
export const PLAN_ID = "0123abcd-0123456789abcdef0123";

export const targetsOf = (accounts, regions) =>
  Array.from({ length: accounts }, (_, index) => 333300000000 + index).flatMap((account) =>
    REGIONS.slice(0, regions).map((region) => `${account}/${region}`),
  );

/**
 * The results of a run through dev, staging and prod. `describe` gives the fields of each from its
 * stage, or nothing where the resource does not exist.
 */
export function promotion(describe, { names = ["app"], prod = targetsOf(3, 2), source = "" } = {}) {
  const places = [["dev"], ["staging"], ...prod.map((target) => ["prod", target])];
  const entries = places.flatMap(([environment, target], index) =>
    names.flatMap((resource) => {
      const prefix = `${source}${environment}/${target ? `${target}/` : ""}`;
      const stage = { environment, target, resource };
      const fields = describe({ ...stage, prefix, index });
      const result = { kind: "stack", changed: false, id: `id-${index}`, outputs: {}, stage };
      return fields ? [[prefix + resource, { ...result, ...fields }]] : [];
    }),
  );
  return { ok: true, resources: Object.fromEntries(entries) };
}

export const LARGE = {
  names: Array.from({ length: 10 }, (_, index) => `app${index}`),
  prod: targetsOf(50, 4),
};
