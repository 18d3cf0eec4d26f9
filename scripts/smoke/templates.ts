// All of these are free: standard SSM parameters and wait conditions.

export const Handle = { Type: "AWS::CloudFormation::WaitConditionHandle" };

/** Resources that fail after a second, and so roll their stack back. */
export const FAILING = {
  Unused: Handle,
  NeverSignalled: {
    Type: "AWS::CloudFormation::WaitCondition",
    Properties: { Handle: { Ref: "Unused" }, Timeout: "1" },
  },
};

export const PUBLIC_PARAMETER =
  "/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64";

export function setting(Value: unknown, Name?: unknown): object {
  return { Type: "AWS::SSM::Parameter", Properties: { Type: "String", Value, Name } };
}

/** A template with a transform and a parameter of an SSM type. */
export function transformed(Resources: object): object {
  return {
    Transform: "AWS::Serverless-2016-10-31",
    Parameters: {
      Image: { Type: "AWS::SSM::Parameter::Value<String>", Default: PUBLIC_PARAMETER },
    },
    Resources,
    Outputs: { Image: { Value: { Ref: "Image" } } },
  };
}

/**
 * A parent with two children. The second names its setting after an output of the first, which a
 * nested change set takes for a replacement. With no `value` the setting is left out.
 */
export function family(id: string, value?: string): Record<string, object> {
  const Description = `Stackhand smoke test ${id}`;
  const child = (TemplateURL: string, Parameters?: object): object => ({
    Type: "AWS::CloudFormation::Stack",
    Properties: { TemplateURL, Parameters },
  });
  const Setting = value && setting(value, { "Fn::Sub": "${Prefix}/setting" });
  return {
    "parent.json": {
      Description,
      Resources: {
        First: child("first.json"),
        Second: child("second.json", { Prefix: { "Fn::GetAtt": ["First", "Outputs.Prefix"] } }),
      },
    },
    "first.json": {
      Description,
      Resources: { Handle },
      Outputs: { Prefix: { Value: `/stackhand-smoke-${id}` } },
    },
    "second.json": {
      Description,
      Parameters: { Prefix: { Type: "String" } },
      Resources: { Handle, Setting },
    },
  };
}
