/** A resource that scripts its own timing and failures on the fake. */
export function resource(Type, Properties = {}, script = undefined, more = {}) {
  return { Type, Properties, ...(script && { Metadata: { Fake: script } }), ...more };
}

export const topic = (Properties, script, more) =>
  resource("AWS::SNS::Topic", Properties, script, more);
export const table = (Properties, script, more) =>
  resource("AWS::DynamoDB::Table", Properties, script, more);
export const nested = (TemplateURL, Parameters = undefined) =>
  resource("AWS::CloudFormation::Stack", { TemplateURL, Parameters });
export const ref = (Ref) => ({ Ref });

/** `Version` changes it in place, `Name` replaces it, and `Fail` makes it fail with that reason. */
export function service(make = topic, script = {}) {
  return {
    Parameters: {
      Version: { Type: "String", Default: "1" },
      Name: { Type: "String", Default: "first" },
      Fail: { Type: "String", Default: "" },
    },
    Resources: {
      Main: make(
        { ItemName: ref("Name"), Version: ref("Version") },
        { Fail: ref("Fail"), ...script },
      ),
    },
    Outputs: { Id: { Value: ref("Main") }, Version: { Value: ref("Version") } },
  };
}

/** Declares the one stack `app` with this template, and applies it. */
export async function applyApp(world, template, fields = {}, ...args) {
  declareApp(world, template, fields);
  const run = await world.apply(...args);
  return { ...run.resources.app, code: run.code, run };
}

export function declareApp(world, template, fields = {}) {
  world.write({ "app.json": template });
  world.declare({ app: { kind: "stack", template: "app.json", ...fields } });
}

/** Does something as another person would, and waits for it to end. */
export async function outsider(world, action, input, seconds = 60) {
  const { template, parameters, ...rest } = input;
  const Parameters =
    parameters &&
    Object.entries(parameters).map(([ParameterKey, ParameterValue]) => ({
      ParameterKey,
      ParameterValue,
    }));
  const answer = world.cfn.call(action, {
    StackName: "app",
    TemplateBody: template && JSON.stringify(template, null, 1),
    Parameters,
    ...rest,
  });
  await world.clock.sleep(seconds * 1000);
  return answer;
}

export const writes = (world) =>
  world.cfn.operations.filter(({ outsider }) => !outsider).map(({ action }) => action);
