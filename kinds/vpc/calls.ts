import * as ec2 from "@aws-sdk/client-ec2";

/** What a call leaves for the steps after it. */
export interface Reply {
  id?: string;
  /** EC2 is still working on it, so the steps after it belong to a later round. */
  pending?: boolean;
}

type Sender<Input> = (client: ec2.EC2Client, input: Input) => Promise<Reply>;

interface Command<Input, Output> {
  input: Input;
  resolveMiddleware(...args: never[]): (args: never) => Promise<{ output: Output }>;
}

function call<Input, Output>(
  Make: new (input: never) => Command<Input, Output>,
  reply: (output: Output) => Reply = () => ({}),
): Sender<Input> {
  return async (client, input) =>
    reply((await client.send(new Make(input as never) as never)) as Output);
}

/** Every call that a step can make, by its IAM action. */
export const CALLS = {
  CreateVpc: call(ec2.CreateVpcCommand, ({ Vpc }) => ({ id: Vpc?.VpcId })),
  DeleteVpc: call(ec2.DeleteVpcCommand),
  ModifyVpcAttribute: call(ec2.ModifyVpcAttributeCommand),
  ModifyVpcTenancy: call(ec2.ModifyVpcTenancyCommand),
  AssociateVpcCidrBlock: call(
    ec2.AssociateVpcCidrBlockCommand,
    ({ CidrBlockAssociation, Ipv6CidrBlockAssociation }) => {
      const { State } =
        CidrBlockAssociation?.CidrBlockState ?? Ipv6CidrBlockAssociation?.Ipv6CidrBlockState ?? {};
      return {
        id: (CidrBlockAssociation ?? Ipv6CidrBlockAssociation)?.AssociationId,
        pending: State !== "associated",
      };
    },
  ),
  DisassociateVpcCidrBlock: call(ec2.DisassociateVpcCidrBlockCommand, () => ({ pending: true })),
  CreateTags: call(ec2.CreateTagsCommand),
  DeleteTags: call(ec2.DeleteTagsCommand),
  CreateSubnet: call(ec2.CreateSubnetCommand, ({ Subnet }) => ({ id: Subnet?.SubnetId })),
  ModifySubnetAttribute: call(ec2.ModifySubnetAttributeCommand),
  DeleteSubnet: call(ec2.DeleteSubnetCommand),
  CreateInternetGateway: call(ec2.CreateInternetGatewayCommand, (made) => ({
    id: made.InternetGateway?.InternetGatewayId,
  })),
  AttachInternetGateway: call(ec2.AttachInternetGatewayCommand),
  DetachInternetGateway: call(ec2.DetachInternetGatewayCommand),
  DeleteInternetGateway: call(ec2.DeleteInternetGatewayCommand),
  AllocateAddress: call(ec2.AllocateAddressCommand, ({ AllocationId }) => ({ id: AllocationId })),
  ReleaseAddress: call(ec2.ReleaseAddressCommand),
  CreateNatGateway: call(ec2.CreateNatGatewayCommand, ({ NatGateway }) => ({
    id: NatGateway?.NatGatewayId,
    pending: NatGateway?.State !== "available",
  })),
  DeleteNatGateway: call(ec2.DeleteNatGatewayCommand, () => ({ pending: true })),
  // The one read: CreateVpc does not say which main table it made.
  DescribeRouteTables: call(ec2.DescribeRouteTablesCommand, ({ RouteTables }) => {
    const id = RouteTables?.[0]?.RouteTableId;
    return { id, pending: id === undefined };
  }),
  CreateRouteTable: call(ec2.CreateRouteTableCommand, ({ RouteTable }) => ({
    id: RouteTable?.RouteTableId,
  })),
  DeleteRouteTable: call(ec2.DeleteRouteTableCommand),
  CreateRoute: call(ec2.CreateRouteCommand),
  ReplaceRoute: call(ec2.ReplaceRouteCommand),
  DeleteRoute: call(ec2.DeleteRouteCommand),
  AssociateRouteTable: call(ec2.AssociateRouteTableCommand),
  ReplaceRouteTableAssociation: call(ec2.ReplaceRouteTableAssociationCommand),
  DisassociateRouteTable: call(ec2.DisassociateRouteTableCommand),
};

export type ActionName = keyof typeof CALLS;
export type InputOf<Action extends ActionName> = Parameters<(typeof CALLS)[Action]>[1];
