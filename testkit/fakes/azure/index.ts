export { FakeAzure, SUBSCRIPTION, type Call, type Fault } from "./fake-azure.ts";
