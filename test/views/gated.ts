import { app, shop } from "../environments/shop.ts";

const prod = {
  approval: true,
  accounts: ["333344445555", "444455556666"],
  regions: ["eu-west-1", "us-east-1"],
  assumeRole: "arn:aws:iam::${account}:role/target",
};

/** Four targets behind a gate. Each takes an output of its account's one `base`. */
export const gated = () =>
  shop(
    "1",
    { prod },
    {
      base: app({ name: "base-${environment}", regions: ["us-east-1"] }),
      app: app({ parameters: { Name: { $output: "base.Id" } } }),
    },
  );
