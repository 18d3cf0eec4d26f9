import { gridOf, type Share } from "../../render/grid.ts";
import type { Placed } from "../../render/placed.ts";
import { Places } from "../../render/places.ts";
import { colourOf } from "../../render/words.ts";
import type { Entry } from "./entries.ts";
import { markup, type Markup } from "./html.ts";

/** Only outcomes have a colour: the same files may well have another revision elsewhere. */
export function renderEnvironments(placed: Placed[], entries: Entry[]): Markup {
  const { environments, rows } = gridOf(placed);
  const places = new Places(placed);
  const ids = new Map(entries.map(({ key, id }) => [key, id]));
  const share = ({ outcome, revision, members }: Share): Markup => {
    const { key, result } = members[0]!;
    return markup`<a href="#${ids.get(key)}" title="${places.whatAndWhere(members)}"><span class="badge ${colourOf(result)}">${outcome}</span> <code>${revision}</code></a>`;
  };
  const cell = (shares: Share[]): Markup =>
    markup`<td>${shares.length > 0 ? shares.map(share) : markup`<span class="hint">-</span>`}</td>`;
  return markup`<p class="hint">All columns are of this one run, so compare their outcomes. A revision is a digest of the declared state with its values, so the same files may have another in each environment.</p>
<div class="panel scrolls"><table class="grid">
<tr><th scope="col">Resource</th>${environments.map((name) => markup`<th scope="col">${name}</th>`)}</tr>
${rows.map(({ name, cells }) => markup`<tr><th scope="row">${name}</th>${cells.map(cell)}</tr>`)}</table></div>`;
}
