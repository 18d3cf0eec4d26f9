import { FakeAzure } from "../../testkit/fakes/azure/index.ts";
import { FakeEc2 } from "../../testkit/fakes/ec2/index.ts";
import { VirtualClock } from "../../testkit/virtual-clock.ts";
import { createWorld } from "../support/world.ts";

/** A world with all three kinds. Its EC2 is `ec2`, and its Azure `azure`. */
export async function createNetworkedWorld(options = {}) {
  const clock = new VirtualClock();
  const [ec2, azure] = [new FakeEc2(clock), new FakeAzure(clock)];
  const world = await createWorld({ clock, kinds: ["vpc"], azure: azure.port(), ...options });
  world.aws.mount("ec2", ec2.handler);
  return Object.assign(world, { ec2, azure });
}
