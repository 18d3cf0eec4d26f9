import {
  OrganizationsClient,
  paginateListAccountsForParent,
  paginateListOrganizationalUnitsForParent,
} from "@aws-sdk/client-organizations";
import type { Aws } from "../../core/ports/ports.ts";

export async function accountsIn(aws: Aws, ParentId: string): Promise<string[]> {
  const client = aws.client(OrganizationsClient, {});
  const accounts: string[] = [];
  for await (const { Accounts = [] } of paginateListAccountsForParent({ client }, { ParentId }))
    accounts.push(
      ...Accounts.filter(({ State, Status }) => (State ?? Status) === "ACTIVE").map(
        ({ Id = "" }) => Id,
      ),
    );
  for await (const { OrganizationalUnits = [] } of paginateListOrganizationalUnitsForParent(
    { client },
    { ParentId },
  ))
    for (const { Id = "" } of OrganizationalUnits) accounts.push(...(await accountsIn(aws, Id)));
  return accounts.toSorted();
}
