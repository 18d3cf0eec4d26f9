import { describe, expect, it } from "vitest";
import { approving } from "../../cli/render/approving.ts";
import { app, shop, shopWorld, TEMPLATES, versionsIn } from "../environments/shop.ts";

const GATE = { prod: { approval: true } };
const printedIn = ({ stdout }) =>
  /stackhand ([^`\n,]* --approve [\w-]+)/.exec(stdout)[1].split(" ");

describe("the command that is printed for an approval", () => {
  it.each([
    ["plan", ["1", "1", "1"]],
    ["plan --markdown", ["1", "1", "1"]],
    ["plan --env prod --markdown", [undefined, undefined, "1"]],
    ["plan --only app", ["1", "1", "1"]],
    ["apply --all --only app", ["1", "1", "1"]],
  ])("works after %s", async (line, versions) => {
    const world = await shopWorld();
    world.use(shop("1", GATE, { app: app(), other: app({ name: "other-${environment}" }) }));
    const { code } = await world.run(printedIn(await world.run(line.split(" "))));
    expect([code, versionsIn(world)]).toEqual([0, versions]);
  });

  it("keeps the manifest and the region", async () => {
    const world = await shopWorld();
    world.write({ "shop/app.json": TEMPLATES["app.json"], "shop/stackhand.yaml": shop("1", GATE) });
    const planned = await world.run(["plan", "shop", "--region", "eu-west-1"]);
    expect((await world.run(printedIn(planned))).code).toBe(0);
    expect(world.aws.cloudformation("eu-west-1").stack("app-prod")).toBeDefined();
  });

  it.each(["plan --destroy --markdown", "plan --destroy", "destroy --all"])(
    "deletes after %s",
    async (line) => {
      const world = await shopWorld();
      await world.promote({ ...shop("1"), environments: { dev: {} } });
      const { code } = await world.run(printedIn(await world.run(line.split(" "))));
      expect([code, versionsIn(world)[0]]).toEqual([0, undefined]);
    },
  );

  it("offers --yes once, and not as the approval of one environment", async () => {
    const world = await shopWorld();
    await world.promote(shop("1"));
    world.use(shop("1", GATE));
    const { stdout } = await world.run(["plan", "--destroy"]);
    expect(stdout.match(/.*--yes.*/g)).toEqual([
      "To approve every deletion: stackhand destroy --all --yes",
    ]);
    for (const [, line] of stdout.matchAll(/stackhand (.* --approve .*)/g))
      await world.run(line.split(" "));
    expect(versionsIn(world)).toEqual([undefined, undefined, undefined]);
  });

  it.each(["plan", "plan --markdown", "apply --all"])(
    "asks for the --var flags of %s, and shows no value",
    async (line) => {
      const world = await shopWorld();
      const template = structuredClone(TEMPLATES["app.json"]);
      template.Parameters.Password = { Type: "String", NoEcho: true };
      const resources = { app: app({ parameters: { Password: "${var.password}" } }) };
      const manifest = shop("1", GATE, resources);
      manifest.variables.password = "";
      world.write({ "app.json": template, "stackhand.yaml": manifest });
      const flags = ["--var", "password=hunter2-secret", "--var", "version=2"];
      const asked = await world.run([...line.split(" "), ...flags]);
      expect(asked.stdout).toContain("Add the same --var flags.");
      expect(asked.stdout + asked.stderr).not.toContain("hunter2");
      const { code } = await world.run([...printedIn(asked), ...flags]);
      expect([code, versionsIn(world)]).toEqual([0, ["2", "2", "2"]]);
    },
  );

  it("quotes for a shell, and leaves out a signed URL", () => {
    const of = (manifest) => approving("apply", { manifest }, { resources: {} });
    expect(of("Jo's shop").command).toBe("stackhand apply 'Jo'\\''s shop' --approve");
    expect(of("https://example.com/stackhand.yaml?sig=secret")).toEqual({
      command: "stackhand apply --approve",
      note: "Add the same manifest URL.",
    });
  });
});
