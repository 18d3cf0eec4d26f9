import { resource, STORAGE, template } from "../../azure/templates.ts";

const GROUP = "shop";
const text = { type: "string" };
const TEMPLATE = template(
  [
    resource(STORAGE, "[concat('data', parameters('generation'))]", {
      version: "[parameters('version')]",
    }),
    resource(STORAGE, "doomed", {}, { condition: "[equals(parameters('fail'), 'yes')]" }),
  ],
  {
    parameters: { version: text, generation: text, fail: text, key: { type: "securestring" } },
    outputs: { address: { ...text, value: "[concat('db://app:', parameters('key'), '@host')]" } },
  },
);

/**
 * A deployment in complete mode, so that a new generation deletes the storage account of the one
 * before.
 */
export function azureSpecimen({ azure }, name) {
  Object.assign(azure.cloud.settings, { resourceSeconds: 4, deleteSeconds: 3, whatIfSeconds: 1 });
  azure.intercept = ({ action, body }) => {
    const message =
      action === "PutDeployment" && `the key ${body.properties.parameters.key.value} was refused`;
    if (message) azure.cloud.failures.set("doomed", { error: { code: "Refused", message } });
  };
  const accounts = () => azure.cloud.topLevel(azure.id(GROUP));
  const stateOf = () => azure.deployment(GROUP, name)?.properties.provisioningState;
  return {
    name,
    files: { [`${name}.json`]: JSON.stringify(TEMPLATE) },
    declare: ({ version, generation, fail }) => ({
      kind: "azure",
      resourceGroup: GROUP,
      location: "westeurope",
      mode: "complete",
      template: `${name}.json`,
      parameters: {
        version: `${version}`,
        generation: `${generation}`,
        fail: fail ? "yes" : "no",
        key: { $secret: "key" },
      },
    }),
    asked: ({ parameters }) =>
      `${parameters.version}/${parameters.generation}${parameters.fail === "yes" ? " failing" : ""}`,
    shown() {
      if (stateOf() !== "Succeeded") return stateOf() ?? "absent";
      return accounts()
        .map((account) => `${account.properties.version}/${account.name.slice(4)}`)
        .join();
    },
    data: () =>
      accounts().flatMap(({ id, properties }) =>
        properties.provisioningState === "Deleting" ? [] : [id],
      ),
    exists(id) {
      return this.data().includes(id);
    },
    // An outsider's deployment of the same name erases ours, so a step that runs again has to plan
    // and deploy afresh.
    keepsOnlyLastChange: true,
    began: ({ action }) => action !== "POST cancel",
    deploys: ({ action }) => action === `PUT ${name}`,
    twins: () =>
      [...azure.cloud.deployments.values()].slice(1).map((deployment) => deployment.name),
    leftovers: () => [],
    meddle(version, how) {
      if (
        stateOf() !== "Succeeded" ||
        accounts().length !== 1 ||
        accounts()[0].properties.provisioningState
      )
        return false;
      const generation = how === "add data" ? `${version}` : accounts()[0].name.slice(4);
      const values = { version: `${version}`, generation, fail: "no", key: "theirs" };
      azure.deploy(
        GROUP,
        name,
        TEMPLATE,
        Object.fromEntries(Object.entries(values).map(([key, value]) => [key, { value }])),
      );
      return true;
    },
  };
}
